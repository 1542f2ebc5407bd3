/* Infers which cache level served a timer sample, from working sets and the sizes of caches. */
#pragma once

#include "analysis/contention/contention.h"

/* Two samples of one address within this time are of the same access. */
#define MP_SAME_ACCESS (100 * MP_US)

/* What is inferred for one sample. It is all zeros if nothing could be. */
struct mp_inference {
    enum mp_level level;
    uint64_t working_set;
    bool contended;
};

/* The inferred levels of a whole recording. A zeroed one infers nothing. */
struct mp_levels {
    bool known;
    struct mp_table groups, hot, contended;
    MP_VEC(struct mp_footprint) uses; /* the footprints of all phases */
    MP_VEC(struct mp_contended) patterns;
};

/*
 * Takes three passes. They ignore the query's filter, because the accesses that it leaves out still
 * share the caches. Does nothing if the levels are known already, or if the samples do not come
 * from a timer.
 */
void mp_levels_infer(struct mp_levels *levels, const struct mp_query *query);
void mp_levels_deinit(struct mp_levels *levels);

/* `resolver` must be that of the query. */
struct mp_inference mp_levels_lookup(const struct mp_levels *levels, struct mp_resolver *resolver,
                                     const struct mp_step *step);

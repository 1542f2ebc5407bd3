/* Where timer samples were probably served. No hardware said so: everything here is inferred. */
#pragma once

#include "analysis/contention/contention.h"

/* What is inferred of one sample. Zeros if nothing is. */
struct mp_inference {
    enum mp_level level;
    uint64_t working_set;
    bool contended;
};

/* A zeroed one infers nothing. */
struct mp_levels {
    bool known;
    struct mp_table groups, hot, contended;
    MP_VEC(struct mp_footprint) uses;
    MP_VEC(struct mp_contended) patterns;
};

/*
 * Takes three passes, over all samples, since those that a filter leaves out still share the
 * caches. Does nothing if the levels are known already, or if the samples are not a timer's.
 */
void mp_levels_infer(struct mp_levels *levels, const struct mp_query *query);
void mp_levels_deinit(struct mp_levels *levels);

/* `resolver` must be that of the query. */
struct mp_inference mp_levels_lookup(const struct mp_levels *levels, struct mp_resolver *resolver,
                                     const struct mp_step *step);

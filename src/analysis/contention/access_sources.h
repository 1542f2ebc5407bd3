/*
 * Where the samples on contended lines came from: CPUs, call chains and data sources. They are
 * kept only if an option asks for one of those.
 */
#pragma once

#include "analysis/contention/evidence.h"

struct mp_sources {
    const struct mp_contention_options *options;
    struct mp_resolver *resolver;
    uint64_t line_size;
    struct mp_table tallies, tree;
    struct mp_table everywhere;         /* the data sources of all samples */
    struct mp_table lines, line_counts; /* of each candidate, which may be an array */
    MP_VEC(uint32_t) firsts;            /* by a use's serial: its first tally, plus one */
};

bool mp_sources_wanted(const struct mp_contention_options *options);
void mp_sources_init(struct mp_sources *sources, struct mp_resolver *resolver, uint64_t line_size,
                     const struct mp_contention_options *options);
void mp_sources_deinit(struct mp_sources *sources);

/* Call the first for every sample, and the second for each line of a candidate that it touches. */
void mp_sources_count(struct mp_sources *sources, const struct mp_sample *sample);
void mp_sources_add(struct mp_sources *sources, struct mp_use *use, const struct mp_step *step,
                    uint64_t location, bool second_line);
/* Gives the samples of `other` to `use`. */
void mp_sources_move(struct mp_sources *sources, struct mp_use *use, struct mp_use *other);

/* Fills in an access's CPUs, chains and kinds of transfer. */
void mp_sources_describe(const struct mp_sources *sources, const struct mp_use *use,
                         struct mp_access *access, struct mp_arena *arena);

/* Adds up all samples, or those of a case. */
void mp_sources_sum_all(const struct mp_sources *sources, struct mp_statistics *out);
void mp_sources_sum_case(const struct mp_sources *sources, const struct mp_case *c,
                         struct mp_statistics *out);

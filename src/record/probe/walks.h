/*
 * Spends a budget on walks (mem/walk.h) at the instructions that draw many samples. Each gets one
 * whenever its samples have doubled, so a long run pays next to nothing.
 */
#pragma once

#include "record/budget.h"
#include "record/probe/burst.h"

struct mp_walks {
    struct mp_machine *machine;
    struct mp_live_resolver *resolver;
    struct mp_open_threads *threads;
    struct mp_table sites;
    struct mp_table loops; /* those over little data that have had their walk */
    size_t sites_limit;
    uint64_t samples;
    MP_VEC(size_t) due; /* indices of the sites that have asked for a walk since the last step */
    struct mp_budget budget;
};

/* It borrows all three. A zeroed one may be given to deinit. */
void mp_walks_init(struct mp_walks *walks, struct mp_machine *machine,
                   struct mp_live_resolver *resolver, struct mp_open_threads *threads);
void mp_walks_deinit(struct mp_walks *walks);

/* Shows it a resolved sample. */
void mp_walks_add_sample(struct mp_walks *walks, const struct mp_sample *sample);

/* Takes a few of the walks that are due, and appends their notes. `time` is a sample's, for now. */
void mp_walks_step(struct mp_walks *walks, uint64_t time, mp_bytes *out);

/* Gathers a recording's accesses into streams: what one loop does to one object, in one kind of
 * steps. */
#pragma once

#include "analysis/latency/levels.h"
#include "analysis/latency/walk_store.h"
#include "profile/data_name.h"
#include "profile/site_loop.h"

struct mp_kept_sample {
    struct mp_data_access access;
    uint64_t time, weight, page_size;
    uint32_t pid, tid;
    bool exact;    /* otherwise the address only stands for the object */
    bool borrowed; /* it is where the instruction went at another time, as a burst saw it */
};

/* All but `samples` and `timed` are weights. */
struct mp_stream_sums {
    uint64_t samples, weight, stores;
    uint64_t with_level, beyond_l1, beyond_l2, from_memory;
    uint64_t with_tlb, tlb_missed;
    uint64_t latency, timed; /* in cycles, and how many samples had one */
};

/* One instruction, as one caller uses it if it is a library's. */
struct mp_stream_site {
    uint64_t site, caller; /* as in struct mp_data_access */
    uint16_t size;
    struct mp_stream_sums sums;
    /* Runs of successive samples, spread over the recording. */
    MP_VEC(struct mp_kept_sample) kept;
    uint64_t offered, thinning;
};

struct mp_stream {
    MP_VEC(const struct mp_stream_site *) sites; /* heaviest first */
    struct mp_stream_sums sums;
    const struct mp_site_walks *loop_walks; /* of any instruction in its loop, or NULL */
};

struct mp_streams {
    struct mp_summary summary;
    uint64_t weight; /* what shares are of */
    struct mp_table sites, walks;
    MP_VEC(struct mp_stream) list;
};

/*
 * Takes one pass. It leaves out contended lines, which c2c explains, and instructions with next to
 * no weight.
 */
void mp_streams_collect(const struct mp_query *query, const struct mp_levels *levels,
                        struct mp_streams *streams);
void mp_streams_deinit(struct mp_streams *streams);

/* The site in the user's own code. */
static inline uint32_t mp_user_site(const struct mp_stream_site *site)
{
    return (uint32_t)(site->caller ? site->caller - 1 : site->site);
}

/* Names the data that an instruction spends most of its time on, and gives a sample of that. */
const struct mp_kept_sample *mp_typical_sample(struct mp_resolver *resolver,
                                               const struct mp_stream_site *site,
                                               struct mp_data_name *data);

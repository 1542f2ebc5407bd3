/* The samples, walks and addresses of one stream, from which its facts are worked out. */
#pragma once

#include "analysis/latency/examined.h"

enum { MP_LEAST_ADDRESSES = 4, MP_ENOUGH_ADDRESSES = 16 };
/* Nothing real is larger, and arithmetic on such strides cannot overflow. */
#define MP_LONGEST_STRIDE (UINT64_C(1) << 40)

typedef MP_VEC(uint64_t) mp_numbers;

/* It borrows its first three members. */
struct mp_study {
    struct mp_resolver *resolver;
    const struct mp_stream *stream;
    struct mp_examined *out;
    mp_walk_list walks;
    MP_VEC(struct mp_timed_access) accesses; /* of one thread if it has enough, in time order */
    mp_numbers addresses;                    /* theirs, and the walks' if they are few */
    mp_numbers own;                          /* those of the main instruction alone */
    mp_pieces pieces;
    bool outdated; /* most samples came after the last walk */
    bool complete; /* no piece is missing */
};

/* Picks the samples, and the walks that fit them. `walks`, the main instruction's, may be NULL. */
void mp_study_gather(struct mp_study *study, const struct mp_site_walks *walks);
/* Adds the addresses that walks and bursts saw. The stream's steps must be known. */
void mp_study_add_addresses(struct mp_study *study);
void mp_study_deinit(struct mp_study *study);

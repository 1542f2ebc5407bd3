/*
 * A walk: the addresses of successive executions of one instruction, as a burst saw them. Samples
 * are milliseconds apart, so only a walk shows how an access steps through memory.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MP_WALK_ADDRESSES = 16, MP_MAX_COMPANIONS = 48 };

struct mp_walk_head {
    uint64_t pid, tid, ip, size, op;
    uint64_t page_size; /* of the first address; 0 if unknown */
    uint64_t links;     /* the steps to a place that a pointer near the last address leads to */
    uint64_t count;
    uint64_t addresses[MP_WALK_ADDRESSES];
};

/*
 * Another access of the same loop. Its addresses are worked out from the registers at the walk's
 * first stop and at its last, and were not seen. `last` is 0 if that failed.
 */
struct mp_companion {
    uint64_t ip, size, op;
    uint64_t first, last;
};

struct mp_walk {
    struct mp_walk_head head;
    size_t companion_count;
    struct mp_companion companions[MP_MAX_COMPANIONS];
};

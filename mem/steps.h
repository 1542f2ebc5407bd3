/* Sums up how an access steps through memory, from the walks of its instruction. */
#pragma once

#include "mem/walk.h"

#include <stdbool.h>

enum mp_gait {
    MP_GAIT_UNKNOWN,
    MP_GAIT_STILL,       /* it keeps to one address */
    MP_GAIT_STEADY,      /* by a stride */
    MP_GAIT_INTERLEAVED, /* it takes turns among many places, and moves on a little at each */
    MP_GAIT_IRREGULAR,
    MP_GAIT_SEARCH, /* its steps halve or double, as in a binary search or a heap */
};

struct mp_steps {
    enum mp_gait gait;
    uint64_t stride;
    uint64_t trips;     /* the strides before it turns back; 0 if it was not seen to */
    uint64_t shift;     /* how far each such turn starts from the one before, if that is steady */
    uint64_t run;       /* the bytes that it covers in small steps, at each place that it goes to */
    uint64_t spread;    /* if irregular: the bytes over which it jumps at most; 0 for no limit */
    uint64_t alignment; /* a power of two that its jumps are multiples of */
    bool lingers;       /* it often goes on in small steps after a jump, as probing does */
    double linked;      /* the part of its jumps that follow a pointer */
};

/* `size` is that of the access, and at least 1. */
struct mp_steps mp_steps_of(const struct mp_walk *const *walks, size_t count, uint64_t size,
                            uint64_t line_size);

/* Whether a companion kept its distance from the walk's own access. */
static inline bool mp_keeps_pace(const struct mp_walk *walk, const struct mp_companion *companion)
{
    const struct mp_walk_head *head = &walk->head;
    return companion->last - companion->first ==
           head->addresses[head->count - 1] - head->addresses[0];
}

/* The most lines that fall in one set of a cache, among all those that a walk's loop used. */
size_t mp_fullest_set(const struct mp_walk *walk, uint64_t line_size, uint64_t set_count);

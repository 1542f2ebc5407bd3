/*
 * Finds the accesses that a stopped thread is likely to make soon, by following its code on from
 * the sampled registers. In a loop, they are also the ones that it has just made. Both ways of
 * every branch are followed, so some of them may never happen. The stack is left out.
 */
#pragma once

#include "code/stop.h"

enum mp_path_goal {
    MP_FIND_STORES,
    MP_FIND_LAP, /* the loads and stores of one turn of the loop */
};

enum { MP_MAX_AHEAD = 48 };

struct mp_access_ahead {
    uint64_t ip, address;
    uint16_t size;
    enum mp_op op;
};

struct mp_accesses_ahead {
    size_t count;
    struct mp_access_ahead at[MP_MAX_AHEAD];
};

void mp_follow_paths(const struct mp_arch *arch, const struct mp_stop *stop, enum mp_path_goal goal,
                     struct mp_accesses_ahead *found);

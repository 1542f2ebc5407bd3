/*
 * Finds the stores that a stopped thread is likely to make soon, by following its code on from the
 * sampled registers. In a loop, those are also the stores it has just made. The results are only
 * guesses, for a watchpoint to test.
 */
#pragma once

#include "code/blame.h"

enum { MP_MAX_FORESEEN = 12 };

struct mp_foreseen {
    size_t count;
    struct {
        uint64_t ip, address;
    } at[MP_MAX_FORESEEN];
};

/* Finds at most one store for each cache line. Stores to the stack are left out. */
void mp_look_ahead(const struct mp_arch *arch, const struct mp_stop *stop, struct mp_foreseen *out);

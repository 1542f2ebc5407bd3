/*
 * The ranges that threads were given in one batch of the heap log. A batch may hold tens of
 * thousands of births at one place, so asking for a rival must not look at each.
 */
#pragma once

#include "base/vec.h"

struct mp_claim {
    uint64_t from, to;
    uint8_t thread;
    /* Of the claims up to this one: the furthest end, its thread, and any other thread's. */
    uint8_t furthest_thread;
    uint64_t furthest, second_furthest;
};

typedef MP_VEC(struct mp_claim) mp_claims;

/* Call it after the last claim has been added, and before any question. */
void mp_claims_index(mp_claims *claims);
/* Whether another thread has a claim that overlaps this one. */
bool mp_claims_rival(const mp_claims *claims, const struct mp_claim *claim);

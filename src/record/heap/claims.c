#include "record/heap/claims.h"

static int by_start(const void *left, const void *right)
{
    const struct mp_claim *a = left, *b = right;
    return MP_COMPARE(a->from, b->from);
}

void mp_claims_index(mp_claims *claims)
{
    uint64_t furthest = 0, second = 0;
    uint8_t thread = 0;
    mp_vec_sort(claims, by_start);
    mp_vec_each (claim, claims) {
        if (claim->thread != thread)
            second = MP_MAX(second, MP_MIN(furthest, claim->to));
        if (claim->to > furthest) {
            furthest = claim->to;
            thread = claim->thread;
        }
        claim->furthest = furthest;
        claim->furthest_thread = thread;
        claim->second_furthest = second;
    }
}

bool mp_claims_rival(const mp_claims *claims, const struct mp_claim *claim)
{
    const size_t rank = mp_vec_rank(claims, from, claim->to - 1);
    if (!rank)
        return false;
    const struct mp_claim *last = &claims->at[rank - 1];
    return (last->furthest_thread == claim->thread ? last->second_furthest : last->furthest) >
           claim->from;
}

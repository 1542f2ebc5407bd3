/*
 * A loop that hides cache misses. In a table of a million entries every lookup misses the cache,
 * and prefetching for items further on lets those misses overlap.
 */
#pragma once

#include <stddef.h>

typedef void mp_loop_stage(void *context, size_t index);

/*
 * Calls `work` for each index below `count`, in order. Before that it calls the prefetching stages,
 * each some items ahead of the next, so that a stage can read what the one before it fetched.
 * `second` and `third` may be NULL. It is always inlined, so that the stages are too.
 */
static inline __attribute__((always_inline)) void
mp_prefetch_loop(void *context, size_t count, mp_loop_stage *first, mp_loop_stage *second,
                 mp_loop_stage *third, mp_loop_stage *work)
{
    const size_t ahead = third ? 8 : 16, lag = ahead * (third ? 3 : second ? 2 : 1);
    /* An index below zero wraps around, and so fails its test against `count`. */
    for (size_t i = 0; i < count + lag; i++) {
        if (i < count)
            first(context, i);
        if (second && i - ahead < count)
            second(context, i - ahead);
        if (third && i - 2 * ahead < count)
            third(context, i - 2 * ahead);
        if (i >= lag)
            work(context, i - lag);
    }
}

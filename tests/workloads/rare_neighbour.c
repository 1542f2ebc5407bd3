/*
 * Nothing to report: the first worker's hot counter has a neighbour that is written only 1,000
 * times a second. The writer sleeps between writes, or with -DBUSY_WRITER computes.
 */
#include "harness.h"

#include <stdatomic.h>

#define PERIOD_NS 1000000

ISOLATED struct {
    atomic_long requests;
    PADDED_IN_TWIN atomic_long ticks;
} shared;

static void wait_until(int64_t deadline)
{
#ifdef BUSY_WRITER
    uint64_t state = deadline;

    while (now_ns() < deadline) {
        for (int i = 0; i < 1000; i++)
            state = scramble(state);
    }
    keep(state);
#else
    struct timespec until = {deadline / 1000000000, deadline % 1000000000};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
#endif
}

static long worker(int id)
{
    long ops = 0;

    if (id == 0) {
        for (; running(); ops++)
            atomic_fetch_add(&shared.requests, 1);
    } else {
        for (int64_t start = now_ns(); running(); ops++) {
            wait_until(start + (ops + 1) * PERIOD_NS);
            atomic_fetch_add(&shared.ticks, 1);
        }
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

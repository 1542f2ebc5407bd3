/*
 * False sharing in a pool: each task owns one result, and its neighbours run on other threads. A
 * line is hot for about a millisecond, and is not used again.
 */
#include "harness.h"

#include <stdatomic.h>

#define TASKS 65536
#ifndef STEPS
#define STEPS 8000
#endif

struct result {
    PADDED_IN_TWIN atomic_long sum;
};

ISOLATED struct result shared[TASKS];
ISOLATED struct {
    ISOLATED atomic_uint next;
} queue;

static long worker(int id)
{
    long ops = 0;

    for (; running(); ops++) {
        struct result *own = &shared[atomic_fetch_add(&queue.next, 1) % TASKS];

        for (int i = 0; i < STEPS; i++)
            atomic_fetch_add(&own->sum, id);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

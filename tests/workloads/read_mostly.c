/*
 * False sharing: a setting that all threads read often lies beside a counter that they all update.
 * The counter's true sharing remains in the twin, but the reads no longer miss.
 */
#include "harness.h"

#include <stdatomic.h>

#define BATCH 64

ISOLATED struct {
    volatile long scale;
    PADDED_IN_TWIN atomic_long batches;
} shared = {.scale = 3};

static long worker(int id)
{
    uint64_t state = id + 1;
    long ops = 0;

    for (; running(); ops++) {
        for (int i = 0; i < BATCH; i++)
            state = scramble(state + shared.scale);
        atomic_fetch_add(&shared.batches, 1);
    }
    keep(state);
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

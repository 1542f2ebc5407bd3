/* True sharing in a dense table: all threads update the same few entries, each on its own line. */
#include "harness.h"

#include <stdatomic.h>

#define ENTRIES 32

ISOLATED struct {
    ISOLATED atomic_long count;
} shared[ENTRIES];

static long worker(int id)
{
    uint64_t state = id + 1;
    long ops = 0;

    for (; running(); ops++) {
        state = scramble(state);
        atomic_fetch_add(&shared[state % ENTRIES].count, 1);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

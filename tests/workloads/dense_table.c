/* False sharing in a dense table. Each thread owns a random set of entries, and uses them at
 * random. */
#include "harness.h"

#include <stdatomic.h>

#ifndef ENTRIES
#define ENTRIES 512
#endif

struct entry {
    PADDED_IN_TWIN atomic_ushort references;
};

ISOLATED struct entry shared[ENTRIES];

static long worker(int id)
{
    uint64_t state = 1;
    int own[ENTRIES] = {0}, count = 0;
    long ops = 0;

    for (int i = 0; i < ENTRIES; i++) {
        state = scramble(state);
        if ((int)((state >> 20) % harness.threads) == id)
            own[count++] = i;
    }
    require(count > 0, "dealing the entries");
    for (state += id; running(); ops++) {
        state = scramble(state);
        atomic_fetch_add(&shared[own[state % count]].references, 1);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

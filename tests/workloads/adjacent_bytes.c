/* False sharing inside one word: each thread updates its own byte. */
#include "harness.h"

struct state {
    PADDED_IN_TWIN volatile uint8_t sequence;
};

ISOLATED struct state shared[MAX_THREADS];

static long worker(int id)
{
    long ops = 0;

    for (; running(); ops++)
        shared[id].sequence++;
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

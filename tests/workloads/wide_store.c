/*
 * True sharing between accesses that start at different offsets: one thread stores a whole word,
 * and the others each update one of its bytes.
 */
#include "harness.h"

ISOLATED volatile union {
    uint64_t all;
    uint8_t flags[MAX_THREADS];
} shared;

static long worker(int id)
{
    long ops = 0;

    if (id == 0) {
        for (; running(); ops++)
            shared.all = 0;
    } else {
        for (; running(); ops++)
            shared.flags[MAX_THREADS - id]++;
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

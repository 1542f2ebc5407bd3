/*
 * False sharing spread over many lines: of N threads, each updates every N-th element of a large
 * array. In the twin each takes one block.
 */
#include "harness.h"

#define ELEMENTS (24 * 1024)

ISOLATED long shared[ELEMENTS];

static long worker(int id)
{
#ifdef PADDED
    int block = ELEMENTS / harness.threads;
    int first = id * block, end = first + block, step = 1;
#else
    int first = id, end = ELEMENTS, step = harness.threads;
#endif
    long ops = 0;

    for (; running(); ops++) {
        for (int i = first; i < end; i += step)
            shared[i] += i;
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

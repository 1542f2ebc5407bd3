/* Nothing to report: all threads read one line, and none writes it. */
#include "harness.h"

ISOLATED volatile long shared[8] = {3, 6, 7, 5, 1, 2, 0, 4};

static long worker(int id)
{
    long ops = 0, next = id;

    for (; running(); ops++)
        next = shared[next];
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

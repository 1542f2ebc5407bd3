/* False sharing: each thread has its own atomic counter, and the counters are neighbours. */
#include "harness.h"

#include <stdatomic.h>

struct counter {
    PADDED_IN_TWIN atomic_long value;
};

ISOLATED struct counter shared[MAX_THREADS];

static long worker(int id)
{
    long ops = 0;

    for (; running(); ops++)
        atomic_fetch_add(&shared[id].value, 1);
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

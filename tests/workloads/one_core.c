/* Nothing to report: threads update neighbouring counters, but all are confined to one CPU. */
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
    harness.cpus = harness_nth_cpu(0);
    require(sched_setaffinity(0, sizeof harness.cpus, &harness.cpus) == 0, "sched_setaffinity");
    harness_run(worker);
}

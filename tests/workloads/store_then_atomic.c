/* False sharing by a plain store, whose stall lands on the private atomic that follows it. */
#include "harness.h"

#include <stdatomic.h>

struct status {
    PADDED_IN_TWIN volatile long last_job;
};

ISOLATED struct status shared[MAX_THREADS];

static struct {
    ISOLATED atomic_long jobs;
} totals[MAX_THREADS];

static long worker(int id)
{
    long ops = 0;

    for (; running(); ops++) {
        shared[id].last_job = ops;
        atomic_fetch_add(&totals[id].jobs, 1);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

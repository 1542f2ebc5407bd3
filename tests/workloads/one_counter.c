/* True sharing: all threads add to one atomic counter. */
#include "harness.h"

#include <stdatomic.h>

ISOLATED atomic_long shared;

static long worker(int id)
{
    long ops = 0;

    for (; running(); ops++)
        atomic_fetch_add(&shared, id + 1);
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

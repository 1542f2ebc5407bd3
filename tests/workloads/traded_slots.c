/* False sharing between threads that trade their slots at a barrier, every millisecond or so. */
#include "barrier.h"

#define STEPS 40000

struct replica {
    PADDED_IN_TWIN atomic_long energy;
};

ISOLATED struct replica shared[MAX_THREADS];

static long worker(int id)
{
    long ops = 0;

    for (; running(); ops++) {
        struct replica *own = &shared[(id + ops) % harness.threads];

        for (int i = 0; i < STEPS; i++)
            atomic_fetch_add(&own->energy, 1);
        barrier_pass();
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

/* Nothing to report: the work is uneven, so all workers but the first mostly spin at a barrier. */
#include "barrier.h"

static long worker(int id)
{
    uint64_t state = id + 1;
    long ops = 0;

    for (; running(); ops++) {
        for (int i = 0; i < (id ? 20000 : 100000); i++)
            state = scramble(state);
        keep(state);
        barrier_pass();
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

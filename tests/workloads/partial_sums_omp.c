/* False sharing: OpenMP threads integrate 4 / (1 + x * x) into an array of partial sums. */
#include "harness.h"

#include <omp.h>

#define STEPS 10000

struct partial {
    PADDED_IN_TWIN double sum;
};

ISOLATED struct partial shared[MAX_THREADS];

static void integrate(int id, int threads)
{
    for (int i = id; i < STEPS; i += threads) {
        double x = (i + 0.5) / STEPS;

        shared[id].sum += 4.0 / (1.0 + x * x);
    }
}

static void *leader(void *unused)
{
#pragma omp parallel num_threads(harness.threads)
    {
        int id = omp_get_thread_num();
        long ops = 0;

        harness_place(id);
        for (; running(); ops++)
            integrate(id, omp_get_num_threads());
        harness.ops[id] = ops;
    }
    return unused;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run_team(leader);
}

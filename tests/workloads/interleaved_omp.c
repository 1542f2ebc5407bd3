/*
 * False sharing spread over many lines: schedule(static, 1) deals the elements of a large array out
 * one by one. In the twin each thread takes one block.
 */
#include "harness.h"

#include <omp.h>

#define ELEMENTS (96 * 1024)

ISOLATED double shared[ELEMENTS];

static void relax(int chunk)
{
#pragma omp parallel for num_threads(harness.threads) schedule(static, chunk)
    for (int i = 0; i < ELEMENTS; i++)
        shared[i] = 0.5 * shared[i] + i;
}

static void *leader(void *unused)
{
#ifdef PADDED
    int chunk = ELEMENTS / harness.threads;
#else
    int chunk = 1;
#endif
    long sweeps = 0;

#pragma omp parallel num_threads(harness.threads)
    harness_place(omp_get_thread_num());

    for (; running(); sweeps++)
        relax(chunk);
    for (int id = 0; id < harness.threads; id++)
        harness.ops[id] = sweeps;
    return unused;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run_team(leader);
}

/* False sharing between two variables, or with -DHEAP between two blocks. */
#include "harness.h"

ISOLATED long received = 1;
long sent = 1;

static long *counters[MAX_THREADS] = {&received, &sent};

static long worker(int id)
{
    long *counter = counters[id];

    while (running())
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
    return *counter;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
#ifdef HEAP
    /* Of three successive small blocks, two share a line. */
    for (int i = 0; i < 3; i++)
        counters[i] = malloc(sizeof(long));
    if ((uintptr_t)counters[0] / LINE_SIZE != (uintptr_t)counters[1] / LINE_SIZE)
        counters[0] = counters[2];
#endif
    harness_run(worker);
}

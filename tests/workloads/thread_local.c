/*
 * False sharing in thread-local storage: each even worker counts in its own __thread data, while
 * the next worker writes the neighbouring field through a pointer.
 */
#include "harness.h"

#include <stdatomic.h>

/* One struct, because the compiler may place separate variables in any order. */
ISOLATED __thread struct {
    volatile long handled;
    PADDED_IN_TWIN atomic_long wakeups;
} shared;

static atomic_long *wakeups_of[MAX_THREADS];
static ISOLATED pthread_barrier_t barrier;

static long worker(int id)
{
    long ops = 0;

    wakeups_of[id] = &shared.wakeups;
    pthread_barrier_wait(&barrier);
    if (id % 2 == 0) {
        for (; running(); ops++)
            shared.handled++;
    } else {
        atomic_long *wakeups = wakeups_of[id - 1];

        for (; running(); ops++)
            atomic_fetch_add(wakeups, 1);
    }
    /* A thread's storage dies with it, so none leaves while another may still write there. */
    pthread_barrier_wait(&barrier);
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    pthread_barrier_init(&barrier, NULL, harness.threads);
    harness_run(worker);
}

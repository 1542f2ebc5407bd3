/*
 * True sharing inside libc: all threads take one mutex, several words that make one datum. They
 * hold it briefly and work in between, so that they seldom sleep in the kernel.
 */
#include "harness.h"

ISOLATED pthread_mutex_t shared = PTHREAD_MUTEX_INITIALIZER;

static long worker(int id)
{
    uint64_t state = id + 1;
    long ops = 0;

    while (running()) {
        pthread_mutex_lock(&shared);
        ops++;
        pthread_mutex_unlock(&shared);
        for (int i = 0; i < 32; i++)
            state = scramble(state);
    }
    keep(state);
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

/* True sharing inside libc: all threads take one spinlock. */
#include "harness.h"

ISOLATED pthread_spinlock_t shared;

static long worker(int id)
{
    long ops = 0;

    (void)id;
    while (running()) {
        pthread_spin_lock(&shared);
        ops++;
        pthread_spin_unlock(&shared);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    pthread_spin_init(&shared, PTHREAD_PROCESS_PRIVATE);
    harness_run(worker);
}

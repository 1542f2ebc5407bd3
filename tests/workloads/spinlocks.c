/* False sharing inside libc: each thread has its own spinlock, and the locks are neighbours. */
#include "harness.h"

struct stripe {
    PADDED_IN_TWIN pthread_spinlock_t lock;
};

ISOLATED struct stripe shared[MAX_THREADS];

static long worker(int id)
{
    long ops = 0;

    while (running()) {
        pthread_spin_lock(&shared[id].lock);
        ops++;
        pthread_spin_unlock(&shared[id].lock);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    for (int id = 0; id < harness.threads; id++)
        pthread_spin_init(&shared[id].lock, PTHREAD_PROCESS_PRIVATE);
    harness_run(worker);
}

/* False sharing between threads that start anew for each round, and get another slot each time. */
#include "harness.h"

#include <stdatomic.h>

#ifndef STEPS
#define STEPS 1500000
#endif

struct tally {
    PADDED_IN_TWIN atomic_long matches;
};

ISOLATED struct tally shared[MAX_THREADS];
ISOLATED int round_number;

static void *search(void *argument)
{
    int id = (int)(intptr_t)argument;
    struct tally *own = &shared[(id + round_number) % harness.threads];

    harness_place(id);
    for (int i = 0; i < STEPS; i++)
        atomic_fetch_add(&own->matches, 1);
    return NULL;
}

static void *leader(void *unused)
{
    for (; running(); round_number++) {
        pthread_t threads[MAX_THREADS] = {0};

        for (intptr_t id = 0; id < harness.threads; id++)
            require(!pthread_create(&threads[id], NULL, search, (void *)id), "pthread_create");
        for (int id = 0; id < harness.threads; id++) {
            pthread_join(threads[id], NULL);
            harness.ops[id]++;
        }
    }
    return unused;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run_team(leader);
}

/* Lets workers take turns: one runs while the others sleep. */
#ifndef WORKLOADS_TURNS_H
#define WORKLOADS_TURNS_H

#include "harness.h"

#include <semaphore.h>

static struct {
    ISOLATED sem_t ready;
} turns[MAX_THREADS];

static inline void turns_init(void)
{
    for (int id = 0; id < harness.threads; id++)
        sem_init(&turns[id].ready, 0, id == 0);
}

static inline void turn_pass(int id)
{
    sem_post(&turns[(id + 1) % harness.threads].ready);
}

/* Sleeps until this worker's turn. Once the run is over, passes the turn on and returns false. */
static inline bool turn_wait(int id)
{
    while (sem_wait(&turns[id].ready) != 0)
        continue;
    if (running())
        return true;
    turn_pass(id);
    return false;
}

#endif

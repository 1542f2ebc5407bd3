/*
 * Hands a stream of small items to a second thread, in order and in batches. A stream that never
 * fills a batch starts no thread. Until the relay is finished, `work` alone may touch its context.
 */
#pragma once

#include "base/memory.h"

#include <pthread.h>
#include <semaphore.h>

enum { MP_RELAY_BATCHES = 8 };

typedef void mp_relay_work(void *context, const void *items, size_t count);

/* Zero it, and fill in the first three members. It must not move. */
struct mp_relay {
    mp_relay_work *work;
    void *context;
    size_t item_size;

    char *at, *end, *buffer;
    size_t counts[MP_RELAY_BATCHES], sent;
    bool running;
    pthread_t thread;
    sem_t full, empty;
};

void mp_relay_advance(struct mp_relay *relay);

/* Room for the next item, to be filled before the next call. */
static inline void *mp_relay_next(struct mp_relay *relay)
{
    if (relay->at == relay->end)
        mp_relay_advance(relay);
    relay->at += relay->item_size;
    return relay->at - relay->item_size;
}

/* Returns once all items are worked off. The relay can then be used again. */
void mp_relay_finish(struct mp_relay *relay);

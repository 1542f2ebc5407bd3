/*
 * Hands a stream of small items to a second thread, in order and in batches. A stream that never
 * fills a batch starts no thread. Until the queue is finished, only `work` may use its context.
 * `work` must not read a mapped file.
 */
#pragma once

#include "base/memory.h"

#include <pthread.h>
#include <semaphore.h>

enum { MP_QUEUED_BATCHES = 8 };

typedef void mp_batch_queue_work(void *context, const void *items, size_t count);

/* Zero it, and fill in the first three members. It must not move. */
struct mp_batch_queue {
    mp_batch_queue_work *work;
    void *context;
    size_t item_size;

    char *at, *end, *buffer;
    size_t counts[MP_QUEUED_BATCHES], sent;
    bool running;
    pthread_t thread;
    struct mp_guard *guard; /* of both threads, or NULL */
    size_t received;        /* only the second thread uses it */
    sem_t full, empty;
};

/* For mp_batch_queue_next(): sends the full batch, if there is one, and starts the next. */
void mp_batch_queue_advance(struct mp_batch_queue *queue);

/* Room for the next item, to be filled before the next call. */
static inline void *mp_batch_queue_next(struct mp_batch_queue *queue)
{
    if (queue->at == queue->end)
        mp_batch_queue_advance(queue);
    queue->at += queue->item_size;
    return queue->at - queue->item_size;
}

/* Waits until all items have been processed, and frees the buffer. The queue can be reused. */
void mp_batch_queue_finish(struct mp_batch_queue *queue);

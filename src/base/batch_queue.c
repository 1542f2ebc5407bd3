#include "base/batch_queue.h"

#include <errno.h>
#include <unistd.h>

/* Waking a thread can take 50 microseconds in a VM, and a batch should take far longer. */
enum { BATCH_BYTES = 256 << 10 };

static char *batch_at(const struct mp_batch_queue *queue, size_t number)
{
    return queue->buffer + number % MP_QUEUED_BATCHES * BATCH_BYTES;
}

/* The second thread. An empty batch tells it to stop. */
static void *receive(void *argument)
{
    struct mp_batch_queue *queue = argument;
    for (size_t number = 0;; number++) {
        TEMP_FAILURE_RETRY(sem_wait(&queue->full));
        size_t count = queue->counts[number % MP_QUEUED_BATCHES];
        if (!count)
            return NULL;
        queue->work(queue->context, batch_at(queue, number), count);
        sem_post(&queue->empty);
    }
}

static void send(struct mp_batch_queue *queue, size_t count)
{
    if (!queue->running) {
        queue->work(queue->context, queue->buffer, count);
        return;
    }
    queue->counts[queue->sent++ % MP_QUEUED_BATCHES] = count;
    sem_post(&queue->full);
    TEMP_FAILURE_RETRY(sem_wait(&queue->empty));
}

void mp_batch_queue_advance(struct mp_batch_queue *queue)
{
    size_t room = BATCH_BYTES / queue->item_size;
    if (!queue->buffer) {
        queue->buffer = mp_resize(NULL, MP_QUEUED_BATCHES, BATCH_BYTES);
        sem_init(&queue->full, 0, 0);
        sem_init(&queue->empty, 0, MP_QUEUED_BATCHES - 1);
    } else {
        queue->running = queue->running || !pthread_create(&queue->thread, NULL, receive, queue);
        send(queue, room);
    }
    queue->at = batch_at(queue, queue->sent);
    queue->end = queue->at + room * queue->item_size;
}

void mp_batch_queue_finish(struct mp_batch_queue *queue)
{
    if (!queue->buffer)
        return;
    send(queue, (size_t)(queue->at - batch_at(queue, queue->sent)) / queue->item_size);
    if (queue->running) {
        send(queue, 0);
        pthread_join(queue->thread, NULL);
    }
    sem_destroy(&queue->full);
    sem_destroy(&queue->empty);
    free(queue->buffer);
    *queue = (struct mp_batch_queue){queue->work, queue->context, queue->item_size};
}

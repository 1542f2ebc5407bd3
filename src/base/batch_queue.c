#include "base/batch_queue.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* Waking a thread can take 50 microseconds in a VM, and a batch should take far longer. */
enum { BATCH_BYTES = 256 << 10 };

static char *batch_at(const struct mp_batch_queue *queue, size_t number)
{
    return queue->buffer + number % MP_QUEUED_BATCHES * BATCH_BYTES;
}

/* The size of the second thread's next batch. An empty one tells it to stop. */
static size_t await_batch(struct mp_batch_queue *queue)
{
    TEMP_FAILURE_RETRY(sem_wait(&queue->full));
    return queue->counts[queue->received % MP_QUEUED_BATCHES];
}

static void return_batch(struct mp_batch_queue *queue)
{
    queue->received++;
    sem_post(&queue->empty);
}

static void work_on_batches(void *argument)
{
    struct mp_batch_queue *queue = argument;
    for (size_t count; (count = await_batch(queue)); return_batch(queue))
        queue->work(queue->context, batch_at(queue, queue->received), count);
}

/* The second thread. Once its work is abandoned, it drops batches until the first has noticed. */
static void *receive(void *argument)
{
    struct mp_batch_queue *queue = argument;
    if (!mp_guard_assist(queue->guard, work_on_batches, queue)) {
        do
            return_batch(queue);
        while (await_batch(queue));
    }
    return NULL;
}

static void stop(void *argument)
{
    struct mp_batch_queue *queue = argument;
    queue->counts[queue->sent % MP_QUEUED_BATCHES] = 0;
    sem_post(&queue->full);
    pthread_join(queue->thread, NULL);
}

static void start(struct mp_batch_queue *queue)
{
    queue->guard = mp_guard_current();
    /* The thread reads no mapped file, and must take no signal that is meant for another. */
    sigset_t bus, earlier;
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &bus, &earlier);
    queue->running = pthread_create(&queue->thread, NULL, receive, queue) == 0;
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    if (queue->running)
        mp_hold(queue, stop);
}

static void share_failure(const struct mp_batch_queue *queue)
{
    if (queue->guard && queue->guard->failed)
        mp_abandon(queue->guard->failure);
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
    share_failure(queue);
}

void mp_batch_queue_advance(struct mp_batch_queue *queue)
{
    size_t room = BATCH_BYTES / queue->item_size;
    if (!queue->buffer) {
        queue->buffer = mp_resize(NULL, MP_QUEUED_BATCHES, BATCH_BYTES);
        sem_init(&queue->full, 0, 0);
        sem_init(&queue->empty, 0, MP_QUEUED_BATCHES - 1);
    } else {
        if (!queue->running)
            start(queue);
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
        mp_let_go(queue);
        stop(queue);
        share_failure(queue);
    }
    sem_destroy(&queue->full);
    sem_destroy(&queue->empty);
    free(queue->buffer);
    *queue = (struct mp_batch_queue){queue->work, queue->context, queue->item_size};
}

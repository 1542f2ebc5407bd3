#include "base/relay.h"

#include <errno.h>
#include <unistd.h>

/* Waking a thread can take 50 microseconds in a VM, and a batch should outlast that by far. */
enum { BATCH_BYTES = 256 << 10 };

static char *batch_at(const struct mp_relay *relay, size_t number)
{
    return relay->buffer + number % MP_RELAY_BATCHES * BATCH_BYTES;
}

/* An empty batch is the last. */
static void *receive(void *argument)
{
    struct mp_relay *relay = argument;
    for (size_t number = 0;; number++) {
        TEMP_FAILURE_RETRY(sem_wait(&relay->full));
        size_t count = relay->counts[number % MP_RELAY_BATCHES];
        if (!count)
            return NULL;
        relay->work(relay->context, batch_at(relay, number), count);
        sem_post(&relay->empty);
    }
}

static void send(struct mp_relay *relay, size_t count)
{
    if (!relay->running) {
        relay->work(relay->context, relay->buffer, count);
        return;
    }
    relay->counts[relay->sent++ % MP_RELAY_BATCHES] = count;
    sem_post(&relay->full);
    TEMP_FAILURE_RETRY(sem_wait(&relay->empty));
}

void mp_relay_advance(struct mp_relay *relay)
{
    size_t room = BATCH_BYTES / relay->item_size;
    if (!relay->buffer) {
        relay->buffer = mp_resize(NULL, MP_RELAY_BATCHES, BATCH_BYTES);
        sem_init(&relay->full, 0, 0);
        sem_init(&relay->empty, 0, MP_RELAY_BATCHES - 1);
    } else {
        relay->running = relay->running || !pthread_create(&relay->thread, NULL, receive, relay);
        send(relay, room);
    }
    relay->at = batch_at(relay, relay->sent);
    relay->end = relay->at + room * relay->item_size;
}

void mp_relay_finish(struct mp_relay *relay)
{
    if (!relay->buffer)
        return;
    send(relay, (size_t)(relay->at - batch_at(relay, relay->sent)) / relay->item_size);
    if (relay->running) {
        send(relay, 0);
        pthread_join(relay->thread, NULL);
    }
    sem_destroy(&relay->full);
    sem_destroy(&relay->empty);
    free(relay->buffer);
    *relay = (struct mp_relay){relay->work, relay->context, relay->item_size};
}

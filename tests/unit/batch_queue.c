/*
 * Usage: batch_queue ITEMS. Sends that many numbers through one queue, twice. Each time it prints
 * how many arrived, how many of them out of order, and on which thread.
 */
#include "base/batch_queue.h"

#include <stdio.h>

struct receiver {
    pthread_t sender;
    size_t received, misplaced;
    bool on_another_thread;
};

static void receive(void *context, const void *items, size_t count)
{
    struct receiver *receiver = context;
    const size_t *numbers = items;
    for (size_t i = 0; i < count; i++)
        receiver->misplaced += numbers[i] != receiver->received++;
    receiver->on_another_thread |= !pthread_equal(pthread_self(), receiver->sender);
}

int main(int argc, char **argv)
{
    size_t items = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    struct receiver receiver;
    struct mp_batch_queue queue = {receive, &receiver, sizeof(size_t)};
    for (int round = 0; round < 2; round++) {
        receiver = (struct receiver){pthread_self()};
        for (size_t i = 0; i < items; i++)
            *(size_t *)mp_batch_queue_next(&queue) = i;
        mp_batch_queue_finish(&queue);
        printf("%zu received, %zu misplaced, %s thread\n", receiver.received, receiver.misplaced,
               receiver.on_another_thread ? "another" : "same");
    }
}

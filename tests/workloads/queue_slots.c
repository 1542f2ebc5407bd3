/*
 * True sharing: pairs of threads pass values through a single-producer, single-consumer ring. Head
 * and tail have lines of their own, and the consumer reads every slot that the producer writes.
 */
#include "harness.h"

#include <stdatomic.h>

#define SLOTS 64

struct ring {
    ISOLATED atomic_long head;
    ISOLATED atomic_long tail;
    ISOLATED long slots[SLOTS];
};

struct ring shared[MAX_THREADS / 2];

static long produce(struct ring *ring)
{
    long head = 0;

    while (running()) {
        if (head - atomic_load_explicit(&ring->tail, memory_order_acquire) == SLOTS)
            continue;
        ring->slots[head % SLOTS] = head;
        atomic_store_explicit(&ring->head, ++head, memory_order_release);
    }
    return head;
}

static long consume(struct ring *ring)
{
    long tail = 0;

    while (running()) {
        if (tail == atomic_load_explicit(&ring->head, memory_order_acquire))
            continue;
        require(ring->slots[tail % SLOTS] == tail, "receiving in order");
        atomic_store_explicit(&ring->tail, ++tail, memory_order_release);
    }
    return tail;
}

static long worker(int id)
{
    return id % 2 == 0 ? produce(&shared[id / 2]) : consume(&shared[id / 2]);
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

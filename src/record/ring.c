#include "record/ring.h"

#include "record/kernel.h"

#include <sys/mman.h>
#include <unistd.h>

bool mp_ring_map(struct mp_ring *ring, int fd, size_t pages)
{
    ring->page_size = (size_t)getpagesize();
    ring->size = pages * ring->page_size;
    ring->control = mp_kernel_map(fd, ring->page_size + ring->size, 0);
    return ring->control;
}

void mp_ring_unmap(struct mp_ring *ring)
{
    if (ring->control)
        munmap(ring->control, ring->page_size + ring->size);
    ring->control = NULL;
}

void mp_ring_drain(struct mp_ring *ring, mp_bytes *out)
{
    const uint8_t *data = (const uint8_t *)ring->control + ring->page_size;
    /* Acquire: the records before the head are read after the kernel wrote them. */
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->control->data_tail;
    size_t start = tail & (ring->size - 1), size = MP_MIN(head - tail, ring->size);
    size_t before_wrap = MP_MIN(size, ring->size - start);
    mp_put(out, data + start, before_wrap);
    mp_put(out, data, size - before_wrap);
    /* Release: they are copied before the kernel may write over them. */
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}

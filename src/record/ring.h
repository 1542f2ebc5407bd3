/* The buffer through which the kernel hands over records. */
#pragma once

#include "base/vec.h"
#include "perfdata/format.h"

struct mp_ring {
    struct perf_event_mmap_page *control; /* NULL if not mapped */
    size_t page_size, size;               /* of the data, a power of two */
};

/* Fails with errno set. */
bool mp_ring_map(struct mp_ring *ring, int fd, size_t pages);
void mp_ring_unmap(struct mp_ring *ring);

/* Moves all records to the end of `out`, where none of them wraps. */
void mp_ring_drain(struct mp_ring *ring, mp_bytes *out);

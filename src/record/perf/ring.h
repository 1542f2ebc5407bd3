/* The ring buffer through which the kernel hands over records, and the AUX area for a trace. */
#pragma once

#include "perfdata/sample.h"

struct mp_ring {
    struct perf_event_mmap_page *control; /* NULL if not mapped */
    size_t page_size, size;               /* of the data, a power of two */
    uint8_t *aux;                         /* where the hardware writes its trace, or NULL */
    size_t aux_size;
    uint64_t aux_seen; /* the head at the last snapshot */
};

/* `pages` is a power of two. Fails with errno set. The caller keeps `fd`. */
bool mp_ring_map(struct mp_ring *ring, int fd, size_t pages);
/* Unmaps the AUX area too. Does nothing to a ring that is not mapped. */
void mp_ring_unmap(struct mp_ring *ring);

/* Moves all records to the end of `out`, where none of them wraps. */
void mp_ring_drain(struct mp_ring *ring, mp_bytes *out);
/* The same, but they replace what `records` held. Gives a cursor for mp_next_sample(). */
struct mp_cursor mp_ring_take(struct mp_ring *ring, mp_bytes *records);
/* Parses the next sample, and skips other records. `body` is all of it but its header. */
bool mp_next_sample(struct mp_cursor *records, const struct perf_event_attr *attr,
                    struct mp_sample *sample, struct mp_cursor *body);

/* Adds an AUX area. With `overwrite` it holds the newest packets, and is never full. */
bool mp_ring_map_aux(struct mp_ring *ring, int fd, size_t pages, bool overwrite);
/* Moves its packets to the end of `out`, and tells how many bytes came before them. */
uint64_t mp_ring_drain_aux(struct mp_ring *ring, mp_bytes *out);
/* Copies all of an overwritten area, oldest first, if it has changed. Its event must be stopped. */
void mp_ring_snapshot_aux(struct mp_ring *ring, mp_bytes *out);

/*
 * The blocks that may have held an address at the moment of a sample. The log has no clock: an
 * event is known to lie between two looks. So an event of the batch around the sample may have come
 * before it or after, and the address has a known owner only if that makes no difference.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mp_heap_block {
    uint64_t address, size;
    uint16_t site; /* 0 if unknown */
    bool mapped;
};

static inline bool mp_same_block(const struct mp_heap_block *a, const struct mp_heap_block *b)
{
    return a->address == b->address && a->size == b->size && a->site == b->site &&
           a->mapped == b->mapped;
}

/* Batches are numbered from 1. Those between these two may lie on either side of the moment. */
struct mp_moment {
    uint32_t last_before, first_after;
};

struct mp_owners {
    bool any, unknown; /* `unknown` if there are several, or one without a site */
    bool from_before;  /* one of them was certainly born before the moment */
    struct mp_heap_block block;
};

static inline void mp_owners_add(struct mp_owners *owners, struct mp_heap_block block,
                                 bool from_before)
{
    owners->from_before |= from_before;
    owners->unknown |= !block.site || (owners->any && !mp_same_block(&owners->block, &block));
    owners->any = true;
    owners->block = block;
}

/* Who made the events that are being applied. */
struct mp_event_source {
    uint32_t batch;
    uint32_t settled; /* no sample is still to come from before the end of this batch */
    uint8_t thread;   /* tells the threads of one batch apart */
};

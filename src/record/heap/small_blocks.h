/*
 * The blocks of one process that are smaller than a tile. Each tile lists the births and deaths in
 * it, oldest first. Millions arrive in a second and few are ever looked up, so adding one only
 * appends a word. A list is rid of its dead blocks when it is full.
 */
#pragma once

#include "base/table.h"
#include "record/heap/claims.h"
#include "record/heap/owners.h"

enum { MP_BATCH_THREADS = 32 };

struct mp_small_blocks {
    struct mp_table tiles;
    MP_VEC(uint64_t) mixed_tiles; /* those in which several threads had events, in this batch */
    uint32_t *recent;             /* a cache of indices into `tiles`, or NULL until it is needed */
};

void mp_small_blocks_init(struct mp_small_blocks *blocks);
void mp_small_blocks_deinit(struct mp_small_blocks *blocks);
/* Copies all but the batches after `last`, of which there are `later`. The copies share memory. */
void mp_small_blocks_init_copy(struct mp_small_blocks *blocks,
                               const struct mp_small_blocks *original, uint32_t last,
                               uint32_t later);

struct mp_small_block {
    uint64_t address;
    uint32_t size, site;
};

void mp_small_blocks_add(struct mp_small_blocks *blocks, const struct mp_event_source *source,
                         const struct mp_small_block *births, size_t count);
/* Ends every block that overlaps a range, which may be of any size. */
void mp_small_blocks_end(struct mp_small_blocks *blocks, const struct mp_event_source *source,
                         uint64_t address, uint64_t size);
/* The tiles whose marks are set have had events that were lost. */
void mp_small_blocks_forget(struct mp_small_blocks *blocks, const struct mp_event_source *source,
                            const bool *marks);
bool mp_small_blocks_any_birth(const struct mp_small_blocks *blocks, uint32_t batch, uint64_t from,
                               uint64_t to);
/*
 * Takes the site from the blocks that were born in this batch where another thread has one of the
 * `large` claims, and appends those blocks to `rivals`.
 */
void mp_small_blocks_drop_rivals(struct mp_small_blocks *blocks, uint32_t batch,
                                 const mp_claims *large, mp_claims *rivals);
/* Does the same among small blocks. Call it after the last event of each batch. */
void mp_small_blocks_end_batch(struct mp_small_blocks *blocks, uint32_t batch);

/* `newest` is the last batch that was added. */
void mp_small_blocks_find(const struct mp_small_blocks *blocks, uint64_t address,
                          struct mp_moment moment, uint32_t newest, struct mp_owners *owners);

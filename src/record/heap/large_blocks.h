/* The mappings of one process, and its blocks of a tile or more, in the order of their addresses.
 */
#pragma once

#include "base/vec.h"
#include "record/heap/owners.h"

/* A block, or what is left of a mapping. */
struct mp_block_piece {
    uint64_t from, to;
    struct mp_heap_block block;
    uint32_t born, died; /* batches; `died` is 0 while it lives */
    uint8_t thread;      /* of its birth */
    bool successor;      /* it took the place of a block that a sample may still be in */
};

struct mp_large_blocks {
    MP_VEC(struct mp_block_piece) pieces;
    size_t sweep_at; /* the count at which the dead are next dropped */
};

void mp_large_blocks_deinit(struct mp_large_blocks *blocks);
/* Copies them as they were after the batch `last`. */
void mp_large_blocks_init_copy(struct mp_large_blocks *blocks,
                               const struct mp_large_blocks *original, uint32_t last);

/* Gives false if the block is left out: it has no site, or there are too many. */
bool mp_large_blocks_add(struct mp_large_blocks *blocks, const struct mp_event_source *source,
                         struct mp_heap_block block);
/* Ends a heap block, or with `mapped` whatever lies in the range. */
void mp_large_blocks_end(struct mp_large_blocks *blocks, const struct mp_event_source *source,
                         struct mp_heap_block range);
/*
 * Takes the site from the other blocks that another thread put in a block's place, in the same
 * batch. With `itself`, the block loses its own too. Tells whether it lives, and is whole.
 */
bool mp_large_blocks_drop_rivals(struct mp_large_blocks *blocks,
                                 const struct mp_event_source *source,
                                 const struct mp_heap_block *block, bool itself);
/* The tiles whose marks are set have had events that were lost. */
void mp_large_blocks_forget(struct mp_large_blocks *blocks, const bool *marks);

void mp_large_blocks_find(const struct mp_large_blocks *blocks, uint64_t address,
                          struct mp_moment moment, struct mp_owners *owners);

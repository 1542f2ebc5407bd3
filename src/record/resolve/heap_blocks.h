/*
 * Finds the heap block around a sampled address, by reading the ledger that the heap hook keeps in
 * the process. Each block is described in the file once, by a note, and samples bear its number.
 */
#pragma once

#include "heaphook/ledger.h"
#include "symbols/machine.h"

struct mp_heap_blocks {
    struct mp_machine *machine; /* borrowed */
    uint64_t clock_offset;
    bool backdate_notes;

    uint64_t round; /* an answer that may change is looked up again only in a later round */
    struct mp_table ledgers, regions, noted;
    uint32_t last_id;

    /* A copy of the large blocks of the process last asked about. */
    uint64_t large_space, large_round, large_changes;
    MP_VEC(struct mp_ledger_block) large;

    /* The last answers, by a hash of the address. */
    struct {
        uint64_t space, address, round, valid_from;
        uint32_t id;
    } recent[61];
};

/*
 * `clock_offset` is how far the samples' clock is ahead of the ledger's. With `backdate_notes`, a
 * note bears the time of the allocation instead of that of the first access. That is for accesses
 * that are not looked up in time order, where an older one may still follow.
 */
void mp_heap_blocks_init(struct mp_heap_blocks *blocks, struct mp_machine *machine,
                         uint64_t clock_offset, bool backdate_notes);
void mp_heap_blocks_deinit(struct mp_heap_blocks *blocks);

/* Call it between batches of samples. */
void mp_heap_blocks_next_round(struct mp_heap_blocks *blocks);

/*
 * The number of the block that held an address at that time, or 0 if that is not certain. The note
 * on a new block is appended to `out`.
 */
uint32_t mp_heap_blocks_find(struct mp_heap_blocks *blocks, uint32_t pid, uint32_t tid,
                             uint64_t address, uint64_t time, mp_bytes *out);

/* Finds the heap block around a sampled address in the hook's ledger, and notes it in the file
 * once. */
#pragma once

#include "heaphook/ledger.h"
#include "record/resolve/inspector.h"

struct mp_blocks {
    struct mp_inspector *inspector;
    struct mp_table ledgers, regions, noted;
    uint32_t count;

    /* A trace is looked through CPU by CPU, so a block's note must be as old as the block. */
    bool backdates;
    uint64_t clock_offset; /* of the samples' times from the ledger's */

    /* The large blocks of the process last asked about. */
    uint64_t large_space, large_round, large_changes;
    MP_VEC(struct mp_ledger_block) large;

    struct {
        uint64_t space, address, round, valid_from;
        uint32_t id;
    } recent[61];
};

void mp_blocks_init(struct mp_blocks *blocks, struct mp_inspector *inspector);
void mp_blocks_deinit(struct mp_blocks *blocks);

/* The number of the block that held an address at that time, or 0 if that is not certain. */
uint32_t mp_blocks_find(struct mp_blocks *blocks, uint32_t pid, uint32_t tid, uint64_t address,
                        uint64_t time, mp_bytes *out);

bool mp_is_hook(const struct mp_binary *binary);

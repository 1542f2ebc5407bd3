/* Keeps the ledger's table of pinned blocks. */
#pragma once

#include "heaphook/hook.h"

/* A bucket has eight places. Its tags are one word, so that free() needs one load to rule it out.
 */
enum { HOOK_WAYS = 8, HOOK_BUCKET_BITS = 9 };
/* Rank 0 is for blocks that must stay pinned. Others rank by how many came before from their site.
 */
enum { HOOK_LAST_RANK = UINT8_MAX };

#pragma GCC visibility push(hidden)

union hook_tags {
    uint8_t each[HOOK_WAYS];
    uint64_t all;
};

extern union hook_tags hook_pin_tags[1 << HOOK_BUCKET_BITS];

/* Fails if the bucket is full of pins that do not give way. */
bool hook_pin(uint64_t address, uint64_t size, uint32_t site, bool mapped, uint8_t rank);
/* Gives the size of the block that was pinned there, or 0. */
uint64_t hook_unpin(uint64_t address, bool mapped);
/* Unpins every mapping that overlaps a range. */
void hook_unpin_mappings(uint64_t address, uint64_t size);

#pragma GCC visibility pop

HOOK_INLINE size_t hook_pin_bucket(uint64_t address)
{
    return hook_hash(address, HOOK_BUCKET_BITS);
}

/* It is never 0, which stands for a free place. */
HOOK_INLINE uint8_t hook_pin_tag(uint64_t address)
{
    return (uint8_t)hook_hash(address, HOOK_BUCKET_BITS + 8) | 1;
}

HOOK_INLINE bool hook_may_be_pinned(uint64_t address)
{
    const uint64_t ones = 0x0101010101010101;
    const uint64_t other =
        hook_pin_tags[hook_pin_bucket(address)].all ^ hook_pin_tag(address) * ones;
    return (other - ones) & ~other & ones << 7; /* whether one of its bytes is 0 */
}

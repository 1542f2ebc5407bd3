/*
 * The heap hook: a library preloaded into the program, which notes where each block came from.
 * It must not change the program's memory layout, which is what memprof measures. So it passes
 * every call on unchanged, never allocates, and has no thread-local variable: even one would make
 * every new thread allocate more.
 */
#pragma once

#include "heaphook/ledger.h"

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#define HOOK_EXPORT __attribute__((visibility("default")))
#define HOOK_INLINE static inline __attribute__((always_inline))

/*
 * HOOK_CALLER is where the current function's return address lies. On arm64 that address may bear
 * a signature in its top bits, and a block's may bear a tag.
 */
#ifdef __aarch64__
#define HOOK_CALLER ((const uint64_t *)__builtin_frame_address(0) + 1)
#define HOOK_RETURN(word) ((word) << 16 >> 16)
#define HOOK_ADDRESS(block) ((uint64_t)(block) << 8 >> 8)
#else
#define HOOK_CALLER ((const uint64_t *)__builtin_dwarf_cfa() - 1)
#define HOOK_RETURN(word) (word)
#define HOOK_ADDRESS(block) ((uint64_t)(block))
#endif

enum { HOOK_BUCKETS = 4096, HOOK_WAYS = 8, HOOK_SITE_BITS = 16 };

extern struct mp_ledger hook_ledger __attribute__((visibility("hidden")));
/*
 * A cache of call stacks. An entry is the stack address of the innermost return address, followed
 * by HOOK_SITE_BITS of site number. A bucket is chosen by that stack address as well as by the call
 * site, so that different threads write to different cache lines.
 */
extern uint64_t hook_recent[HOOK_BUCKETS][HOOK_WAYS] __attribute__((visibility("hidden")));

/* The slow paths of the inline functions below. The first is in sites.c, the rest in ledger.c. */

/* Unwinds the stack, and gives its site's number or 0. Enters it in `bucket` of hook_recent. */
uint32_t hook_find_site(const uint64_t *caller, uint64_t *bucket);
/* NULL if the region has no tables and none can or may be created. */
struct mp_ledger_region *hook_find_region(uint64_t key, bool create);
/* A big block is any that is not small: a medium one, a large one or a mapping. */
void hook_add_big(uint64_t address, uint64_t size, uint32_t site, bool mapped);
void hook_remove_big(uint64_t address);
/* Forgets the mapping that starts at `address`. */
void hook_unmap(uint64_t address, uint64_t size);
/* By the kernel's coarse monotonic clock. */
uint32_t hook_milliseconds(void);

/*
 * The site number of the current call stack. A stack was seen before if the same return addresses
 * lie in the same places, which can be checked without unwinding.
 */
HOOK_INLINE uint32_t hook_site(const uint64_t *caller)
{
    uint64_t *bucket = hook_recent[mp_ledger_mix(*caller ^ (uint64_t)caller) % HOOK_BUCKETS];
    for (size_t way = 0; way < HOOK_WAYS; way++) {
        uint64_t entry = __atomic_load_n(&bucket[way], __ATOMIC_ACQUIRE);
        if (!entry)
            break;
        if (entry >> HOOK_SITE_BITS != (uint64_t)caller)
            continue;
        const struct mp_ledger_site *site = &hook_ledger.sites[(uint16_t)entry];
        size_t depth = 0;
        while (depth < site->checked &&
               HOOK_RETURN(caller[site->slots[depth]]) == site->returns[depth])
            depth++;
        if (depth == site->checked)
            return (uint16_t)entry;
    }
    return hook_find_site(caller, bucket);
}

HOOK_INLINE uint64_t *hook_small_slot(uint64_t address, bool create)
{
    uint64_t key = (address >> MP_REGION_SHIFT) + 1;
    const struct mp_ledger_link *link = &hook_ledger.links[mp_ledger_home(key)];
    struct mp_ledger_region *region = __atomic_load_n(&link->region, __ATOMIC_ACQUIRE);
    if (__builtin_expect(!region || link->key != key, 0))
        region = hook_find_region(key, create);
    return region
               ? &region->small[address / 8 % 2][address % (1 << MP_REGION_SHIFT) >> MP_SMALL_SHIFT]
               : NULL;
}

/* Enters a new block, which may be NULL, in the ledger, and returns it. */
HOOK_INLINE void *hook_add(void *block, size_t size, const uint64_t *caller)
{
    uint64_t address = HOOK_ADDRESS(block);
    if (!block)
        return block;
    uint32_t site = hook_site(caller);
    if (size > MP_SMALL_LIMIT) {
        hook_add_big(address, size, site, false);
        return block;
    }
    uint64_t *slot = hook_small_slot(address, true);
    uint32_t size_and_site = (uint32_t)(size << MP_SMALL_SIZE_SHIFT | site << MP_SMALL_SITE_SHIFT);
    /* With the same size and site as the last block here, keep its time and save a clock read. */
    if (slot)
        *slot = ((uint32_t)*slot == size_and_site
                     ? *slot
                     : (uint64_t)hook_milliseconds() << 32 | size_and_site) |
                MP_SMALL_LIVE;
    return block;
}

/* Call it before the block is freed: after that, another thread may own the address. */
HOOK_INLINE void hook_remove(void *block)
{
    uint64_t address = HOOK_ADDRESS(block), *slot = block ? hook_small_slot(address, false) : NULL;
    if (slot && *slot & MP_SMALL_LIVE)
        *slot &= ~(uint64_t)MP_SMALL_LIVE;
    else if (block)
        hook_remove_big(address);
}

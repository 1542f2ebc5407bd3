/* The hook's slow paths: new regions, and blocks that are not small. */
#include "heaphook/hook.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LARGE_WAYS = 16 };

struct mp_ledger hook_ledger;
HOOK_EXPORT extern struct mp_ledger exported_ledger __asm__(MP_LEDGER_SYMBOL)
    __attribute__((alias("hook_ledger")));

uint32_t hook_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint32_t)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

static struct mp_ledger_region *map_region(void)
{
    int saved = errno;
    long pages = syscall(SYS_mmap, NULL, sizeof(struct mp_ledger_region), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    errno = saved;
    return pages == -1 ? NULL : (struct mp_ledger_region *)pages;
}

struct mp_ledger_region *hook_find_region(uint64_t key, bool create)
{
    struct mp_ledger_link *link = &hook_ledger.links[mp_ledger_home(key)];
    for (size_t probe = 0; probe < MP_REGION_PROBES; probe++, link++) {
        uint64_t found = __atomic_load_n(&link->key, __ATOMIC_RELAXED);
        if (!found && !create)
            return NULL;
        if (!found && __atomic_compare_exchange_n(&link->key, &found, key, false, __ATOMIC_ACQ_REL,
                                                  __ATOMIC_RELAXED)) {
            __atomic_store_n(&link->region, map_region(), __ATOMIC_RELEASE);
            found = key;
        }
        if (found == key)
            return __atomic_load_n(&link->region, __ATOMIC_ACQUIRE);
    }
    return NULL;
}

static struct mp_ledger_block *medium_slot(uint64_t address, bool create)
{
    struct mp_ledger_region *region = hook_find_region((address >> MP_REGION_SHIFT) + 1, create);
    return region ? &region->medium[address % (1 << MP_REGION_SHIFT) >> MP_MEDIUM_SHIFT] : NULL;
}

static struct mp_ledger_block *large_bucket(uint64_t address)
{
    return &hook_ledger.large[mp_ledger_mix(address) % (MP_LARGE_BLOCKS / LARGE_WAYS) * LARGE_WAYS];
}

static struct mp_ledger_block *claim_large_slot(uint64_t address)
{
    enum { BEING_FILLED = 2 };
    struct mp_ledger_block *bucket = large_bucket(address);
    for (size_t way = 0; way < LARGE_WAYS; way++) {
        uint8_t live = 0;
        if (!bucket[way].live &&
            __atomic_compare_exchange_n(&bucket[way].live, &live, BEING_FILLED, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return &bucket[way];
    }
    return NULL;
}

void hook_add_big(uint64_t address, uint64_t size, uint32_t site, bool mapped)
{
    bool large = mapped || size > MP_MEDIUM_LIMIT;
    struct mp_ledger_block *slot = large ? claim_large_slot(address) : medium_slot(address, true);
    if (!slot)
        return;
    if (large || slot->address != address || slot->size != size || slot->site != site)
        slot->since = hook_milliseconds();
    slot->address = address;
    slot->size = size;
    slot->site = (uint16_t)site;
    slot->mapped = mapped;
    __atomic_store_n(&slot->live, 1, __ATOMIC_RELEASE);
    if (large)
        __atomic_fetch_add(&hook_ledger.large_changes, 1, __ATOMIC_RELEASE);
}

static void retire_large(struct mp_ledger_block *slot)
{
    __atomic_store_n(&slot->live, 0, __ATOMIC_RELEASE);
    __atomic_fetch_add(&hook_ledger.large_changes, 1, __ATOMIC_RELEASE);
}

void hook_remove_big(uint64_t address)
{
    struct mp_ledger_block *medium = medium_slot(address, false), *bucket = large_bucket(address);
    if (medium && medium->live && medium->address == address) {
        medium->live = 0;
        return;
    }
    for (size_t way = 0; way < LARGE_WAYS; way++)
        if (bucket[way].live == 1 && bucket[way].address == address && !bucket[way].mapped)
            retire_large(&bucket[way]);
}

/*
 * Only the start of a mapping is looked for, so the unmapping of a later part goes unnoticed. The
 * recorder checks each mapping against the kernel's records.
 */
void hook_unmap(uint64_t address, uint64_t size)
{
    struct mp_ledger_block *bucket = large_bucket(address);
    for (size_t way = 0; size && way < LARGE_WAYS; way++)
        if (bucket[way].live == 1 && bucket[way].address == address && bucket[way].mapped)
            retire_large(&bucket[way]);
}

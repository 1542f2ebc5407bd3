/*
 * The hook's call stacks. The compiler's unwinder is linked in statically: backtrace() would load
 * it at run time, which allocates.
 */
#include "heaphook/hook.h"

#include <errno.h>
#include <string.h>
#include <unwind.h>

/* Unwinding takes microseconds. Past this allowance, a new stack keeps only its innermost call. */
enum { FIRST_UNWINDS = 4000, UNWINDS_PER_MILLISECOND = 2, INDEX_SLOTS = 2 * MP_HOOK_SITES };

_Alignas(64) uint64_t hook_recent[HOOK_BUCKETS][HOOK_WAYS];

static uint16_t site_index[INDEX_SLOTS];
static uint32_t site_count, unwinds, first_millisecond;

/* The linker's name for the start of this library. Its code lies between there and its data. */
extern const char hook_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));

struct walk {
    const uint64_t *caller;
    struct mp_ledger_site site;
    const uint64_t *bottom, *record; /* the last frame's stack pointer and frame pointer */
};

#ifdef __aarch64__
/*
 * Where on the stack a return address lies. A function with a frame pointer saves it beside that.
 * Otherwise it may be anywhere, so the frame is searched. A stale copy cannot be told from the real
 * one, so the search fails unless there is exactly one.
 */
static const uint64_t *find_slot(struct walk *walk, struct _Unwind_Context *context,
                                 uint64_t address)
{
    enum { FRAME_POINTER = 29, LARGEST_SEARCH = 1024 };
    const uint64_t *bottom = walk->bottom, *record = walk->record, *slot = NULL;
    const uint64_t *top = walk->bottom = (const uint64_t *)_Unwind_GetCFA(context);
    walk->record = (const uint64_t *)_Unwind_GetGR(context, FRAME_POINTER);
    if (!walk->site.depth)
        return top > walk->caller ? walk->caller : NULL;
    if (record >= bottom && record < top - 1 && HOOK_RETURN(record[1]) == address)
        return record + 1;
    size_t copies = 0;
    for (const uint64_t *word = bottom; top - bottom <= LARGEST_SEARCH && word < top; word++)
        if (HOOK_RETURN(*word) == address && !copies++)
            slot = word;
    return copies == 1 ? slot : NULL;
}
#else
static const uint64_t *find_slot(struct walk *walk, struct _Unwind_Context *context,
                                 uint64_t address)
{
    (void)walk;
    (void)address;
    return (const uint64_t *)_Unwind_GetCFA(context) - 1;
}
#endif

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    struct mp_ledger_site *site = &walk->site;
    int interrupted = 0;
    uint64_t address = _Unwind_GetIPInfo(context, &interrupted);
    const uint64_t *slot = interrupted ? NULL : find_slot(walk, context, address);
    if (slot < walk->caller && !site->depth)
        return _URC_NO_REASON; /* still within the hook */
    if (!address || interrupted || slot < walk->caller || slot - walk->caller > UINT16_MAX ||
        HOOK_RETURN(*slot) != address)
        return _URC_END_OF_STACK;
    site->nested |= address >= (uint64_t)hook_start && address < (uint64_t)&hook_ledger;
    site->slots[site->depth] = (uint16_t)(slot - walk->caller);
    site->returns[site->depth++] = address;
    return site->depth < MP_HOOK_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool may_unwind(void)
{
    uint32_t now = hook_milliseconds(), used = __atomic_load_n(&unwinds, __ATOMIC_RELAXED);
    if (!used)
        __atomic_store_n(&first_millisecond, now, __ATOMIC_RELAXED);
    uint64_t allowed =
        FIRST_UNWINDS + (uint64_t)(now - __atomic_load_n(&first_millisecond, __ATOMIC_RELAXED)) *
                            UNWINDS_PER_MILLISECOND;
    if (used >= allowed)
        return false;
    __atomic_fetch_add(&unwinds, 1, __ATOMIC_RELAXED);
    return true;
}

/*
 * Gives a site's number, or 0 if there is no room. It takes no lock, so that it is safe across a
 * fork. Two threads may therefore add the same site twice.
 */
static uint32_t intern(const struct mp_ledger_site *site)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < site->depth; i++)
        hash = mp_ledger_mix(hash ^ site->returns[i]);
    for (size_t probe = 0; probe < 16; probe++) {
        uint16_t *slot = &site_index[(hash + probe) % INDEX_SLOTS],
                 known = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
        if (known && memcmp(&hook_ledger.sites[known], site, sizeof(*site)) == 0)
            return known;
        if (known)
            continue;
        uint32_t number = site_count < MP_HOOK_SITES
                              ? __atomic_add_fetch(&site_count, 1, __ATOMIC_RELAXED)
                              : MP_HOOK_SITES;
        if (number >= MP_HOOK_SITES)
            return 0;
        hook_ledger.sites[number] = *site;
        __atomic_store_n(slot, (uint16_t)number, __ATOMIC_RELEASE);
        return number;
    }
    return 0;
}

uint32_t hook_find_site(const uint64_t *caller, uint64_t *bucket)
{
    struct walk walk = {caller};
    int saved = errno;
    if (may_unwind())
        _Unwind_Backtrace(take_frame, &walk);
    errno = saved;
    if (!walk.site.depth) {
        walk.site = (struct mp_ledger_site){{HOOK_RETURN(*caller)}, .depth = 1};
        return intern(&walk.site);
    }
    walk.site.checked = walk.site.depth;
    uint32_t site = intern(&walk.site);
    size_t way = 0;
    while (way < HOOK_WAYS && bucket[way])
        way++;
    if (site)
        __atomic_store_n(&bucket[way < HOOK_WAYS ? way : unwinds % HOOK_WAYS],
                         (uint64_t)caller << HOOK_SITE_BITS | site, __ATOMIC_RELEASE);
    return site;
}

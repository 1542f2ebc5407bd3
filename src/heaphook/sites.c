#include "heaphook/sites.h"

#include "heaphook/frames.h"
#include "heaphook/log.h"

/*
 * A brief stack ends with this many substantial frames, which takes it past wrappers and the
 * standard library to the user's code. Only the first blocks from there get the rest of their
 * stack.
 */
enum { BRIEF_SUBSTANCE = 3 };
/*
 * In a program with many sites, each step is a cache miss. So from then on only large blocks get
 * whole stacks, sites become familiar sooner, and a brief stack ends at its first substantial
 * frame. One that passes a runtime library goes on as before while there is room, since C++'s
 * containers have substantial frames too.
 */
enum { MANY_SITES = MP_SITES / 8, CROWDED = MP_SITES / 2, VISITS_AMONG_MANY = 4 };
enum { ADDRESS_BITS = 11 };

static uint32_t site_count;
/* By a hash of a return address, the last site that had it, and so has read its frame. */
static uint16_t by_address[1 << ADDRESS_BITS];

static bool find_frame(uint32_t number, uint64_t returns_to)
{
    uint16_t *known = &by_address[hook_hash(returns_to, ADDRESS_BITS)];
    struct mp_ledger_site *site = &hook_ledger.sites[number];
    const struct mp_ledger_site *twin =
        &hook_ledger.sites[__atomic_load_n(known, __ATOMIC_ACQUIRE)];
    if (hook_address(twin->key) == returns_to) {
        site->flags = twin->flags & ~HOOK_SITE_PASSED;
        site->return_at = twin->return_at;
        site->record_at = twin->record_at;
        site->frame_size = twin->frame_size;
    } else {
        hook_read_frame(returns_to, site);
        __atomic_store_n(known, (uint16_t)number, __ATOMIC_RELEASE);
    }
    return site->frame_size;
}

/* The frames of a stack so far. */
struct walk {
    uint8_t depth, substantial;
    bool in_runtime, in_program; /* any of them */
};

static struct walk add_frame(struct walk walk, const struct mp_ledger_site *site)
{
    const bool runtime = site->flags & (HOOK_SITE_IN_C_LIBRARY | HOOK_SITE_IN_CPP_LIBRARY);
    return (struct walk){walk.depth + 1, walk.substantial + !!(site->flags & HOOK_SITE_SUBSTANTIAL),
                         walk.in_runtime || runtime, walk.in_program || !runtime};
}

/* Beyond the program's own frames, the C library only starts main() or a thread, or calls back. */
static bool goes_past(struct walk walk, const struct mp_ledger_site *site)
{
    const uint32_t count = __atomic_load_n(&site_count, __ATOMIC_RELAXED);
    const bool hasty = count >= (walk.in_runtime ? CROWDED : MANY_SITES);
    walk = add_frame(walk, site);
    return walk.depth < MP_HOOK_DEPTH && walk.substantial < (hasty ? 1 : BRIEF_SUBSTANCE) &&
           !(walk.in_program && site->flags & HOOK_SITE_IN_C_LIBRARY);
}

/* Until its frame is filled in, other threads take a new site for the outermost. */
static bool add_site(uint32_t number, uint64_t key, struct walk walk)
{
    struct mp_ledger_site *site = &hook_ledger.sites[number];
    uint64_t there = 0;
    if (!__atomic_compare_exchange_n(&site->key, &there, key, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return there == key;
    __atomic_fetch_add(&site_count, 1, __ATOMIC_RELAXED);
    hook_log_site(number, key);
    if (find_frame(number, hook_address(key)) && goes_past(walk, site))
        site->flags |= HOOK_SITE_PASSED;
    return true;
}

static uint32_t count_visit(uint32_t number, bool many)
{
    struct mp_ledger_site *site = &hook_ledger.sites[number];
    if (site->visits >= HOOK_FAMILIAR)
        return HOOK_FAMILIAR;
    const uint32_t ordinal = site->visits + 1U;
    site->visits = (uint16_t)(many && ordinal >= VISITS_AMONG_MANY ? HOOK_FAMILIAR : ordinal);
    return ordinal;
}

struct hook_origin hook_visit_site(uint64_t returns_to, uintptr_t stack_pointer,
                                   uintptr_t frame_pointer, bool large)
{
    struct hook_call call = {returns_to, stack_pointer, frame_pointer};
    const uintptr_t end = hook_stack_end(stack_pointer);
    const uint32_t count = __atomic_load_n(&site_count, __ATOMIC_RELAXED);
    const bool many = count >= MANY_SITES;
    struct hook_origin origin = {0};
    /* Where the hook stands in for `new`, that has no frame of its own. */
    struct walk walk = {.in_runtime = hook_process.logs_operators};
    while (walk.depth < MP_HOOK_DEPTH && hook_address(call.returns_to)) {
        bool found;
        const uint64_t key = hook_site_key(origin.site, &call);
        const uint32_t outer = hook_site_place(key, &found);
        if (!outer || (!found && !add_site(outer, key, walk)))
            break;
        const struct mp_ledger_site *site = &hook_ledger.sites[outer];
        origin.site = outer;
        walk = add_frame(walk, site);
        if (!origin.ordinal && !(site->flags & HOOK_SITE_PASSED))
            origin.ordinal = count_visit(outer, many);
        const bool whole = large ? count < CROWDED : !many && origin.ordinal < HOOK_FAMILIAR;
        if ((origin.ordinal && !whole) || !hook_step(site, &call, end))
            break;
    }
    if (!origin.ordinal)
        origin.ordinal = count_visit(origin.site, many);
    return origin;
}

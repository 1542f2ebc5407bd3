#include "heaphook/sites.h"

#include "heaphook/frames.h"
#include "heaphook/log.h"

/*
 * A brief stack ends once its frames weigh this much, which takes it past wrappers and the standard
 * library to the user's code. Only the first blocks from there get the rest of their stack.
 */
enum { BRIEF_WEIGHT = 10, SUBSTANTIAL_WEIGHT = 4 };
/*
 * A program with this many sites gets only brief stacks from then on, so that there is room for
 * them. Its sites also become familiar sooner, since there are so many.
 */
enum { MANY_SITES = MP_SITES / 4, VISITS_AMONG_MANY = 4 };

static uint32_t site_count;

/* Until its frame is filled in, other threads take a new site for the outermost. */
static bool add_site(uint32_t number, uint64_t key, unsigned inner_weight)
{
    struct mp_ledger_site *site = &hook_ledger.sites[number];
    uint64_t there = 0;
    if (!__atomic_compare_exchange_n(&site->key, &there, key, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return there == key;
    __atomic_fetch_add(&site_count, 1, __ATOMIC_RELAXED);
    hook_log_site(number, key);
    if (hook_read_frame(hook_address(key), site) &&
        inner_weight + (site->flags & HOOK_SITE_SUBSTANTIAL ? SUBSTANTIAL_WEIGHT : 1) <
            BRIEF_WEIGHT)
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
                                   uintptr_t frame_pointer)
{
    struct hook_call call = {returns_to, stack_pointer, frame_pointer};
    const uintptr_t end = hook_stack_end(call.stack_pointer);
    const bool many = __atomic_load_n(&site_count, __ATOMIC_RELAXED) >= MANY_SITES;
    struct hook_origin origin = {0};
    unsigned weight = 0;
    for (size_t depth = 0; depth < MP_HOOK_DEPTH && hook_address(call.returns_to); depth++) {
        bool found;
        const uint64_t key = hook_site_key(origin.site, &call);
        const uint32_t outer = hook_site_place(key, &found);
        if (!outer || (!found && !add_site(outer, key, weight)))
            break;
        const struct mp_ledger_site *site = &hook_ledger.sites[outer];
        origin.site = outer;
        weight += site->flags & HOOK_SITE_SUBSTANTIAL ? SUBSTANTIAL_WEIGHT : 1;
        if (!origin.ordinal && !(site->flags & HOOK_SITE_PASSED))
            origin.ordinal = count_visit(outer, many);
        if ((origin.ordinal && (many || origin.ordinal == HOOK_FAMILIAR)) ||
            !hook_step(site, &call, end))
            break;
    }
    if (!origin.ordinal)
        origin.ordinal = count_visit(origin.site, many);
    return origin;
}

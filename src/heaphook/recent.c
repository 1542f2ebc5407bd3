#include "heaphook/recent.h"

_Alignas(128) struct hook_recent hook_recent[1 << HOOK_RECENT_BITS];

/* The places that a short stack leaves over repeat its farthest slot. */
static void enter(uint64_t key, uint32_t site, uintptr_t stack_pointer, uint64_t slots,
                  size_t count)
{
    for (; count < HOOK_SLOTS; count++)
        slots = slots << HOOK_SLOT_BITS | slots % (1 << HOOK_SLOT_BITS);
    struct hook_recent *recent = &hook_recent[hook_hash(key, HOOK_RECENT_BITS)];
    recent->key = key;
    __atomic_store_n(&recent->slots, slots, __ATOMIC_RELAXED);
    recent->check = hook_recent_check(key, site, stack_pointer, slots);
    __atomic_store_n(&recent->site, site, __ATOMIC_RELAXED);
}

uint32_t hook_familiar_site(uint64_t returns_to, uintptr_t stack_pointer, uintptr_t frame_pointer,
                            bool remember)
{
    struct hook_call call = {returns_to, stack_pointer, frame_pointer};
    const uintptr_t end = hook_stack_end(stack_pointer);
    uint64_t slots = 0;
    uint32_t number = 0;
    size_t count = 0;
    for (;; count++) {
        bool found;
        const uint32_t outer = hook_site_place(hook_site_key(number, &call), &found);
        if (!HOOK_LIKELY(found)) {
            number = outer ? 0 : number;
            break;
        }
        const struct mp_ledger_site *site = &hook_ledger.sites[number = outer];
        const uint16_t return_at = site->return_at;
        if (!(site->flags & HOOK_SITE_PASSED) || !hook_step(site, &call, end))
            break;
        const uint64_t farthest = (call.stack_pointer - stack_pointer) / 8 - return_at;
        remember &= farthest < 1 << HOOK_SLOT_BITS && return_at;
        slots = slots << HOOK_SLOT_BITS | farthest;
    }
    if (!number || hook_ledger.sites[number].visits < HOOK_FAMILIAR)
        return 0;
    if (remember && count && count <= HOOK_SLOTS)
        enter(hook_recent_key(returns_to, stack_pointer), number, stack_pointer, slots, count);
    return number;
}

#include "heaphook/blocks.h"

#include "heaphook/log.h"

/*
 * A block of this size may have a mapping of its own, and a stack or a file may take its place with
 * no birth in the log. So it must be pinned for its death to be seen, or else it gets no site.
 */
enum { LARGE = 128 << 10 };

static __attribute__((noinline)) void add_unfamiliar(uint64_t address, uint64_t size, bool mapped,
                                                     struct hook_call call)
{
    struct hook_origin origin = hook_visit_site(&call);
    if (size >= LARGE || mapped)
        origin.site = hook_pin(address, size, origin.site, mapped, 0) ? origin.site : 0;
    else if (origin.ordinal <= HOOK_LAST_RANK)
        hook_pin(address, size, origin.site, false, (uint8_t)origin.ordinal);
    if (mapped)
        hook_log_wide(MP_EVENT_BIRTH, address, size, origin.site, true);
    else
        hook_log_block(MP_EVENT_BIRTH, address, size, origin.site);
}

void *hook_add_block(void *block, size_t size, uint64_t returns_to, uintptr_t stack_pointer,
                     uintptr_t frame_pointer)
{
    const struct hook_call call = {returns_to, stack_pointer, frame_pointer};
    const uint64_t address = hook_address((uint64_t)block);
    if (!block)
        return block;
    const uint32_t site = size < LARGE ? hook_familiar_site(call) : 0;
    if (HOOK_LIKELY(site))
        hook_log_block(MP_EVENT_BIRTH, address, size, site);
    else
        add_unfamiliar(address, size, false, call);
    return block;
}

void hook_add_mapping(void *pages, size_t size, struct hook_call call)
{
    hook_unpin((uint64_t)pages, true);
    add_unfamiliar((uint64_t)pages, size, true, call);
}

void hook_remove_block(void *block)
{
    const uint64_t address = hook_address((uint64_t)block);
    if (!block)
        return;
    const uint64_t size = hook_may_be_pinned(address) ? hook_unpin(address, false) : 0;
    if (size || hook_process.logs_deaths)
        hook_log_block(MP_EVENT_DEATH, address, size, 0);
}

/* A pin is found by its start alone. The log also shows when a later part is unmapped. */
void hook_remove_mapping(void *pages, size_t size)
{
    if (!pages || !size)
        return;
    hook_unpin(hook_address((uint64_t)pages), true);
    hook_log_wide(MP_EVENT_DEATH, hook_address((uint64_t)pages), size, 0, true);
}

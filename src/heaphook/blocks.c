#include "heaphook/blocks.h"

#include "heaphook/log.h"
#include "heaphook/recent.h"

/*
 * A block of this size may have a mapping of its own, and a stack or a file may take its place with
 * no birth in the log. So it must be pinned for its death to be seen, or else it gets no site.
 */
enum { LARGE = 128 << 10 };

/* Its arguments fit in registers, so it is reached by a jump, and takes its caller's stack. */
static __attribute__((noinline)) void *add_unfamiliar(void *block, size_t size, uint64_t returns_to,
                                                      uintptr_t stack_pointer,
                                                      uintptr_t frame_pointer, bool mapped)
{
    const uint64_t address = hook_address((uint64_t)block);
    const bool large = size >= LARGE || mapped;
    struct hook_origin origin = hook_visit_site(returns_to, stack_pointer, frame_pointer, large);
    if (large)
        origin.site = hook_pin(address, size, origin.site, mapped, 0) ? origin.site : 0;
    else if (origin.ordinal <= HOOK_LAST_RANK)
        hook_pin(address, size, origin.site, false, (uint8_t)origin.ordinal);
    if (mapped)
        hook_log_wide(MP_EVENT_BIRTH, address, size, origin.site, true);
    else
        hook_log_block(MP_EVENT_BIRTH, address, size, origin.site);
    return block;
}

/* Few stacks are remembered, or threads with many would keep taking the cache from each other. */
static __attribute__((noinline)) void *add_by_walking(void *block, size_t size, uint64_t returns_to,
                                                      uintptr_t stack_pointer,
                                                      uintptr_t frame_pointer)
{
    const bool remember = hook_usual_chunk()->used % 32 == 2;
    const uint32_t site =
        size < LARGE ? hook_familiar_site(returns_to, stack_pointer, frame_pointer, remember) : 0;
    if (!site)
        return add_unfamiliar(block, size, returns_to, stack_pointer, frame_pointer, false);
    hook_log_block(MP_EVENT_BIRTH, hook_address((uint64_t)block), size, site);
    return block;
}

void *hook_add_block(void *block, size_t size, uint64_t returns_to, uintptr_t stack_pointer,
                     uintptr_t frame_pointer)
{
    if (!block)
        return block;
    const uint32_t site = hook_recent_site(returns_to, stack_pointer);
    if (!HOOK_LIKELY(site && size < LARGE))
        return add_by_walking(block, size, returns_to, stack_pointer, frame_pointer);
    hook_log_block(MP_EVENT_BIRTH, hook_address((uint64_t)block), size, site);
    return block;
}

void *hook_add_mapping(void *pages, size_t size, uint64_t returns_to, uintptr_t stack_pointer,
                       uintptr_t frame_pointer)
{
    hook_unpin(hook_address((uint64_t)pages), true);
    return add_unfamiliar(pages, size, returns_to, stack_pointer, frame_pointer, true);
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

/* A mapping that loses a part loses its pin, and is then known from the log alone. */
void hook_remove_mapping(void *pages, size_t size)
{
    const uint64_t address = hook_address((uint64_t)pages);
    if (!pages || !size)
        return;
    if (hook_unpin(address, true) < size)
        hook_unpin_mappings(address, size);
    hook_log_wide(MP_EVENT_DEATH, address, size, 0, true);
}

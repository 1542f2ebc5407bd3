/* What the intercepted functions do about a block that they allocate or free. */
#pragma once

#include "heaphook/pins.h"
#include "heaphook/sites.h"

#pragma GCC visibility push(hidden)

/* Both return their first argument, and end with HOOK_CALL. A block may be NULL. */
void *hook_add_block(void *block, size_t size, uint64_t returns_to, uintptr_t stack_pointer,
                     uintptr_t frame_pointer);
void *hook_add_mapping(void *pages, size_t size, uint64_t returns_to, uintptr_t stack_pointer,
                       uintptr_t frame_pointer);

/* Call these before the memory is freed: after that, another thread may own the address. */
void hook_remove_block(void *block);
void hook_remove_mapping(void *pages, size_t size);

#pragma GCC visibility pop

/* Most blocks die unlogged. The next birth at the address tells the recorder as much. */
HOOK_INLINE bool hook_death_matters(void *block)
{
    return __builtin_expect(
        hook_may_be_pinned(hook_address((uint64_t)block)) | hook_process.logs_deaths, 0);
}

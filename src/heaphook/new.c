/*
 * C++'s operators, for allocators whose `new` does not call malloc, such as jemalloc and tcmalloc.
 * For any other, start.c withdraws them, and they only pass on the calls that were bound before.
 */
#include "heaphook/blocks.h"
#include "heaphook/next.h"

#include <stdlib.h>

/* An operator takes a size or a block, and up to two more words, which are passed on unchanged. */
typedef void *operator_new(size_t, size_t, size_t);
typedef void operator_delete(void *, size_t, size_t);

/* Only a weak reference can be bound to the hook while there is no operator behind it. */
#define NEW(name)                                                                                  \
    HOOK_EXPORT operator_new name;                                                                 \
    void *name(size_t size, size_t second, size_t third)                                           \
    {                                                                                              \
        if (!hook_is_active() || !hook_process.logs_operators)                                     \
            return HOOK_NEXT(name) ? HOOK_NEXT(name)(size, second, third)                          \
                                   : HOOK_NEXT(malloc)(size);                                      \
        void *block = HOOK_NEXT(name)(size, second, third);                                        \
        return hook_add_block(block, size, HOOK_CALL);                                             \
    }

#define DELETE(name)                                                                               \
    HOOK_EXPORT operator_delete name;                                                              \
    void name(void *block, size_t second, size_t third)                                            \
    {                                                                                              \
        if (hook_is_active() && hook_process.logs_operators)                                       \
            hook_remove_block(block);                                                              \
        if (HOOK_NEXT(name))                                                                       \
            HOOK_NEXT(name)(block, second, third);                                                 \
        else                                                                                       \
            HOOK_NEXT(free)(block);                                                                \
    }

HOOK_NEWS(NEW)
HOOK_DELETES(DELETE)

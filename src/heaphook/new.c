/*
 * C++'s operators, for allocators whose `new` does not call malloc, such as jemalloc and tcmalloc.
 * They are in a variant of the hook that is only preloaded for those: a program that loads C++ code
 * with dlopen() has no operator behind ours to pass the call on to.
 */
#include "heaphook/hook.h"

#include <dlfcn.h>
#include <stdlib.h>

/* An operator takes a size or a block, and up to two more words, which are passed on unchanged. */
typedef void *operator_new(size_t, size_t, size_t);
typedef void operator_delete(void *, size_t, size_t);

static void *find(void **known, const char *name, void *otherwise)
{
    if (!*known) {
        void *found = dlsym(RTLD_NEXT, name);
        *known = found ? found : otherwise;
    }
    return *known;
}

static void *plain_new(size_t size, size_t unused, size_t also_unused)
{
    (void)unused;
    (void)also_unused;
    return malloc(size ? size : 1);
}

static void *aligned_new(size_t size, size_t alignment, size_t unused)
{
    (void)unused;
    return aligned_alloc(alignment, (size + alignment) & -alignment);
}

static void plain_delete(void *block, size_t unused, size_t also_unused)
{
    (void)unused;
    (void)also_unused;
    free(block);
}

#define NEW(name, otherwise)                                                                       \
    HOOK_EXPORT operator_new name;                                                                 \
    void *name(size_t size, size_t second, size_t third)                                           \
    {                                                                                              \
        static void *next;                                                                         \
        return hook_add(((operator_new *)find(&next, #name, otherwise))(size, second, third),      \
                        size, HOOK_CALLER);                                                        \
    }

#define DELETE(name)                                                                               \
    HOOK_EXPORT operator_delete name;                                                              \
    void name(void *block, size_t second, size_t third)                                            \
    {                                                                                              \
        static void *next;                                                                         \
        hook_remove(block);                                                                        \
        ((operator_delete *)find(&next, #name, plain_delete))(block, second, third);               \
    }

/* For single objects and for arrays. */
#define OPERATORS(new, delete)                                                                     \
    NEW(new##m, plain_new)                                                                         \
    NEW(new##mRKSt9nothrow_t, plain_new)                                                           \
    NEW(new##mSt11align_val_t, aligned_new)                                                        \
    NEW(new##mSt11align_val_tRKSt9nothrow_t, aligned_new)                                          \
    DELETE(delete##Pv)                                                                             \
    DELETE(delete##Pvm)                                                                            \
    DELETE(delete##PvSt11align_val_t)                                                              \
    DELETE(delete##PvmSt11align_val_t)

OPERATORS(_Znw, _Zdl)
OPERATORS(_Zna, _Zda)

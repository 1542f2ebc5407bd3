/* The C functions that the hook intercepts. */
#include "heaphook/blocks.h"
#include "heaphook/next.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#define PASS_ON(name, size, ...)                                                                   \
    if (!hook_is_active())                                                                         \
        return HOOK_NEXT(name)(__VA_ARGS__);                                                       \
    void *block = HOOK_NEXT(name)(__VA_ARGS__);                                                    \
    return hook_add_block(block, size, HOOK_CALL)

HOOK_EXPORT void *malloc(size_t size)
{
    PASS_ON(malloc, size, size);
}

HOOK_EXPORT void *calloc(size_t nmemb, size_t size)
{
    PASS_ON(calloc, nmemb * size, nmemb, size);
}

HOOK_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    PASS_ON(aligned_alloc, size, alignment, size);
}

HOOK_EXPORT void *memalign(size_t alignment, size_t size)
{
    PASS_ON(memalign, size, alignment, size);
}

HOOK_EXPORT void *valloc(size_t size)
{
    PASS_ON(valloc, size, size);
}

HOOK_EXPORT void *pvalloc(size_t size)
{
    PASS_ON(pvalloc, size, size);
}

/* If it fails, the old block stays allocated but may have lost its site. */
HOOK_EXPORT void *realloc(void *ptr, size_t size)
{
    if (hook_death_matters(ptr))
        hook_remove_block(ptr);
    PASS_ON(realloc, size, ptr, size);
}

HOOK_EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (!hook_is_active())
        return HOOK_NEXT(posix_memalign)(memptr, alignment, size);
    int failure = HOOK_NEXT(posix_memalign)(memptr, alignment, size);
    if (!failure)
        hook_add_block(*memptr, size, HOOK_CALL);
    return failure;
}

/* Apart, so that the usual path through free() saves no register. */
static __attribute__((noinline)) void remove_and_free(void *block)
{
    if (hook_is_active())
        hook_remove_block(block);
    HOOK_NEXT(free)(block);
}

HOOK_EXPORT void free(void *ptr)
{
    if (hook_death_matters(ptr) || !HOOK_NEXT(free))
        remove_and_free(ptr);
    else
        HOOK_NEXT(free)(ptr);
}

#define MAP(name)                                                                                  \
    HOOK_EXPORT void *name(void *addr, size_t len, int prot, int flags, int fd, off_t offset)      \
    {                                                                                              \
        if (!hook_is_active())                                                                     \
            return HOOK_NEXT(name)(addr, len, prot, flags, fd, offset);                            \
        if (flags & MAP_FIXED)                                                                     \
            hook_remove_mapping(addr, len);                                                        \
        void *pages = HOOK_NEXT(name)(addr, len, prot, flags, fd, offset);                         \
        return pages == MAP_FAILED || !pages ? pages : hook_add_mapping(pages, len, HOOK_CALL);    \
    }

MAP(mmap)
MAP(mmap64)

/* The fifth argument is passed on whether or not the caller gave one. */
HOOK_EXPORT void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *target = va_arg(rest, void *);
    va_end(rest);
    if (!hook_is_active())
        return HOOK_NEXT(mremap)(addr, old_len, new_len, flags, target);
    hook_remove_mapping(addr, old_len);
    if (flags & MREMAP_FIXED)
        hook_remove_mapping(target, new_len);
    void *pages = HOOK_NEXT(mremap)(addr, old_len, new_len, flags, target);
    return pages == MAP_FAILED || !pages ? pages : hook_add_mapping(pages, new_len, HOOK_CALL);
}

HOOK_EXPORT int munmap(void *addr, size_t len)
{
    if (hook_is_active())
        hook_remove_mapping(addr, len);
    return HOOK_NEXT(munmap)(addr, len);
}

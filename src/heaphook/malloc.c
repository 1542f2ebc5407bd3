/* The C functions that the hook intercepts. Each calls the next definition of its name. */
#include "heaphook/hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * Non-NULL under a sanitizer, where the hook records nothing. A sanitizer has an allocator of its
 * own, and its leak checker would take the addresses in the ledger for references.
 */
extern void sanitizer_runtime(void) __asm__("__sanitizer_set_report_path") __attribute__((weak));

static struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t), *(*realloc)(void *, size_t);
    void *(*aligned_alloc)(size_t, size_t), *(*memalign)(size_t, size_t), *(*valloc)(size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    int (*munmap)(void *, size_t);
    bool resolving;
} next;

/*
 * This needs no lock, because the first allocation comes before there is a second thread. Older
 * versions of dlsym() allocate. Those calls fail while we resolve, and dlsym() copes with that.
 */
static __attribute__((noinline)) bool resolve(void)
{
    if (next.resolving)
        return false;
    next.resolving = true;
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
    next.memalign = dlsym(RTLD_NEXT, "memalign");
    next.valloc = dlsym(RTLD_NEXT, "valloc");
    next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    next.mmap = dlsym(RTLD_NEXT, "mmap");
    next.munmap = dlsym(RTLD_NEXT, "munmap");
    next.free = dlsym(RTLD_NEXT, "free");
    next.malloc = dlsym(RTLD_NEXT, "malloc");
    return true;
}

#define READY(name) (__builtin_expect(next.name != NULL, 1) || resolve())

static __attribute__((constructor)) void resolve_early(void)
{
    resolve();
}

#define PASS_ON(name, size, ...)                                                                   \
    if (!READY(name))                                                                              \
        return NULL;                                                                               \
    if (sanitizer_runtime)                                                                         \
        return next.name(__VA_ARGS__);                                                             \
    return hook_add(next.name(__VA_ARGS__), size, HOOK_CALLER)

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

/* If it fails, the old block stays allocated but is no longer in the ledger. */
HOOK_EXPORT void *realloc(void *ptr, size_t size)
{
    hook_remove(ptr);
    PASS_ON(realloc, size, ptr, size);
}

HOOK_EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    int failure = READY(posix_memalign) ? next.posix_memalign(memptr, alignment, size) : ENOMEM;
    if (!failure && !sanitizer_runtime)
        hook_add(*memptr, size, HOOK_CALLER);
    return failure;
}

HOOK_EXPORT void free(void *ptr)
{
    hook_remove(ptr);
    if (READY(free))
        next.free(ptr);
}

/* It never calls resolve(): an allocator may hold its locks here, and dlsym() may allocate. */
HOOK_EXPORT void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (!next.mmap)
        return (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
    void *pages = next.mmap(addr, len, prot, flags, fd, offset);
    if (pages == MAP_FAILED || sanitizer_runtime)
        return pages;
    uint32_t site = hook_site(HOOK_CALLER);
    hook_unmap((uint64_t)pages, len);
    if (hook_ledger.sites[site].checked && !hook_ledger.sites[site].nested)
        hook_add_big((uint64_t)pages, len, site, true);
    return pages;
}

HOOK_EXPORT void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

HOOK_EXPORT int munmap(void *addr, size_t len)
{
    hook_unmap((uint64_t)addr, len);
    return next.munmap ? next.munmap(addr, len) : (int)syscall(SYS_munmap, addr, len);
}

/* C: the functions of libc and pthreads, and the usual wrappers around malloc. */
#include "base/file.h"
#include "symbols/languages/language.h"

/* Such as xmalloc, zcalloc and g_malloc0, but not queue_alloc, whose caller may be anywhere. */
static bool is_allocator(const char *name)
{
    static const char *const parts[] = {"malloc", "calloc",        "realloc",
                                        "zalloc", "xalloc",        "memalign",
                                        "strdup", "aligned_alloc", "alloc_aligned"};
    for (size_t i = 0; i < MP_COUNT(parts); i++)
        if (strcasestr(name, parts[i]))
            return true;
    return false;
}

/* The C library's inner functions start with an underscore. A user's own wrapper is no match. */
static bool is_lock(const char *name)
{
    static const char *const families[] = {
        "pthread_mutex_", "pthread_rwlock_", "pthread_cond_", "lll_", "sem_", "barrier_wait"};
    for (size_t i = 0; i < MP_COUNT(families); i++)
        if (strstr(name, families[i]) && (name[0] == '_' || mp_starts_with(name, "pthread_") ||
                                          mp_starts_with(name, families[i])))
            return true;
    return false;
}

static unsigned function_roles(const char *name)
{
    return (is_allocator(name) ? MP_FUNCTION_ALLOCATOR : 0) |
           (is_lock(name) ? MP_FUNCTION_LOCK : 0) |
           (strstr(name, "pthread_") ? MP_FUNCTION_LIBRARY | MP_FUNCTION_THREADING : 0) |
           (strstr(name, "pthread_spin_") ? MP_FUNCTION_SPIN_LOCK | MP_FUNCTION_ATOMIC : 0) |
           (strstr(name, "atomic") ? MP_FUNCTION_ATOMIC : 0);
}

const struct mp_language mp_language_c = {function_roles,
                                          {"/usr/include/", "/lib/gcc/", "/lib/clang/"}};

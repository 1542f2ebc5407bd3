/* The functions that the hook intercepts, and the definitions to which it passes their calls. */
#pragma once

#include "heaphook/hook.h"

// clang-format off
#define HOOK_C_FUNCTIONS(EACH) \
    EACH(malloc) EACH(free) EACH(calloc) EACH(realloc) EACH(aligned_alloc) EACH(memalign) \
    EACH(valloc) EACH(pvalloc) EACH(posix_memalign) EACH(mmap) EACH(mmap64) EACH(mremap) \
    EACH(munmap)

/* C++'s operators by their mangled names, for single objects and for arrays. */
#define HOOK_NEWS_OF(EACH, new) \
    EACH(new##m) EACH(new##mRKSt9nothrow_t) \
    EACH(new##mSt11align_val_t) EACH(new##mSt11align_val_tRKSt9nothrow_t)
#define HOOK_DELETES_OF(EACH, delete) \
    EACH(delete##Pv) EACH(delete##Pvm) EACH(delete##PvRKSt9nothrow_t) \
    EACH(delete##PvSt11align_val_t) EACH(delete##PvmSt11align_val_t) \
    EACH(delete##PvSt11align_val_tRKSt9nothrow_t)
// clang-format on
#define HOOK_NEWS(EACH) HOOK_NEWS_OF(EACH, _Znw) HOOK_NEWS_OF(EACH, _Zna)
#define HOOK_DELETES(EACH) HOOK_DELETES_OF(EACH, _Zdl) HOOK_DELETES_OF(EACH, _Zda)

#define HOOK_INDEX(name) HOOK_##name,
enum hook_function {
    HOOK_C_FUNCTIONS(HOOK_INDEX) HOOK_NEWS(HOOK_INDEX) HOOK_DELETES(HOOK_INDEX) HOOK_FUNCTIONS
};

extern void *hook_next[HOOK_FUNCTIONS] __attribute__((visibility("hidden")));

/* The next definition of a name that is declared where this stands. */
#define HOOK_NEXT(name) ((__typeof__(name) *)hook_next[HOOK_##name])

/* Whether calls are logged. It starts the hook if this is the first call. */
HOOK_INLINE bool hook_is_active(void)
{
    if (HOOK_LIKELY(hook_process.active))
        return true;
    hook_start();
    return hook_process.active;
}

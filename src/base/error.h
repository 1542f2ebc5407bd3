/* A function that can fail returns one of these, or NULL on success. The receiver frees it. */
#pragma once

#include "base/memory.h"

enum mp_error_code {
    MP_ERROR_SYSTEM = 1,
    MP_ERROR_USAGE,
    MP_ERROR_FORMAT,
    MP_ERROR_UNSUPPORTED,
};

struct mp_error {
    enum mp_error_code code;
    char message[]; /* the cause, then the remedy */
};

struct mp_error *mp_error(enum mp_error_code code, const char *format, ...) MP_PRINTF(2, 3)
    __attribute__((returns_nonnull, warn_unused_result));

#define MP_TRY(call)                                                                               \
    do {                                                                                           \
        struct mp_error *failure_ = (call);                                                        \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

/* Returns `earlier` and frees `later`, or returns `later` if `earlier` is NULL. */
struct mp_error *mp_error_first(struct mp_error *earlier, struct mp_error *later);

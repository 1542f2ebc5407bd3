/* Recognises the fields of a glibc lock, which are one value however they are accessed. */
#pragma once

#include "mem/source.h"

/* One kind of access to a line. */
struct mp_line_access {
    uint16_t offset, size;
    enum mp_op op;
    bool locked;
    bool lock_code;    /* made by a lock's own functions */
    bool library_code; /* made by the C library, so perhaps by a lock function without a symbol */
};

/*
 * The offset of the atomic word of the lock that `access` is a field of, or its own offset if it is
 * none. It is 0 for a lock that starts on the line before.
 */
unsigned mp_lock_word(const struct mp_line_access *access, const struct mp_line_access *accesses,
                      size_t count);

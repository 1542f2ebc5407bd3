/* What memprof knows about each programming language. Adding one is a file and a row. */
#pragma once

#include <stdbool.h>

/* What a function's name tells about it. These are flags. */
enum mp_function_role {
    MP_FUNCTION_LIBRARY = 1,    /* it accesses data on behalf of its caller */
    MP_FUNCTION_ALLOCATOR = 2,  /* it allocates on behalf of its caller */
    MP_FUNCTION_LOCK = 4,       /* it works on a lock of several words, which count as one value */
    MP_FUNCTION_SPIN_LOCK = 8,  /* it works on a lock of one word */
    MP_FUNCTION_ATOMIC = 16,    /* it accesses the first word of its first argument */
    MP_FUNCTION_THREADING = 32, /* the same, but only with its atomic instructions */
};

struct mp_language {
    /* The roles of a function with this demangled name. */
    unsigned (*function_roles)(const char *name);
    /* Parts of the paths at which its libraries have their source. They end with a NULL. */
    const char *library_paths[4];
};

extern const struct mp_language mp_language_c, mp_language_cpp, mp_language_rust;

/* The roles that any language gives a function. NULL has none. */
unsigned mp_function_roles(const char *name);

/* Whether a source file belongs to a compiler or a system library, not to the user. */
bool mp_is_system_source(const char *file);

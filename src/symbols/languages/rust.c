/* Rust: the alloc crate, and the shims through which it reaches the global allocator. */
#include "base/file.h"
#include "symbols/languages/language.h"

static unsigned function_roles(const char *name)
{
    return mp_starts_with(name, "alloc::") || strcasestr(name, "__rust_") ||
                   strcasestr(name, "__rdl_")
               ? MP_FUNCTION_ALLOCATOR
               : 0;
}

const struct mp_language mp_language_rust = {function_roles, {"/rustc/", "/rustlib/"}};

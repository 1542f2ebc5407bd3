/* C++: the standard library, and operator new. */
#include "base/file.h"
#include "symbols/languages/language.h"

static unsigned function_roles(const char *name)
{
    if (mp_starts_with(name, "std::"))
        return MP_FUNCTION_LIBRARY | MP_FUNCTION_ALLOCATOR;
    return mp_starts_with(name, "__gnu_cxx::") || strcasestr(name, "operator new")
               ? MP_FUNCTION_ALLOCATOR
               : 0;
}

const struct mp_language mp_language_cpp = {function_roles, {"/include/c++/"}};

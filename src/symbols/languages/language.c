#include "symbols/languages/language.h"

#include "base/memory.h"

static const struct mp_language *const languages[] = {&mp_language_c, &mp_language_cpp,
                                                      &mp_language_rust};

unsigned mp_function_roles(const char *name)
{
    unsigned roles = 0;
    for (size_t i = 0; name && i < MP_COUNT(languages); i++)
        roles |= languages[i]->function_roles(name);
    return roles;
}

bool mp_is_system_source(const char *file)
{
    for (size_t i = 0; i < MP_COUNT(languages); i++)
        for (const char *const *path = languages[i]->library_paths; *path; path++)
            if (strstr(file, *path))
                return true;
    return false;
}

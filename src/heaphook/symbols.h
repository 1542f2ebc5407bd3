/*
 * Looks up names in the loaded objects. dlsym() would take the loader's lock, clear a pending
 * dlerror(), and allocate when a name is missing.
 */
#pragma once

#include "heaphook/hook.h"

#pragma GCC visibility push(hidden)

/* The object's definition of a name, or NULL. */
ElfW(Sym) * hook_symbol_in(const struct link_map *object, const char *name);

struct hook_definition {
    const struct link_map *object;
    void *address;
};

/* The first definition in `object` or one after it. Both members are NULL if there is none. */
struct hook_definition hook_find_definition(const struct link_map *object, const char *name);

#pragma GCC visibility pop

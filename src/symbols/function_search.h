/* Finds a function in a process by the name that a user gave. */
#pragma once

#include "symbols/machine.h"

/*
 * Writes the entries of up to `capacity` functions of that name, and leaves the other places as
 * they are. Several are overloads, instances of a template, or the compiler's clones. The name may
 * lack its namespaces and classes. Its letter case matters only if some function has exactly that.
 */
void mp_search_function(const struct mp_space *space, const char *name, uint64_t *entries,
                        size_t capacity);

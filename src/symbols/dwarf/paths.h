/* The path from an object to one of its members, as its user would write it. */
#pragma once

#include "symbols/dwarf/types.h"

enum { MP_MAX_PARTS = 24 };

struct mp_path {
    size_t count;
    struct mp_part parts[MP_MAX_PARTS];
};

/*
 * Finds the parts that hold `size` bytes (0 if unknown) at `offset`. The path ends where the next
 * part is ambiguous. It also ends at a wrapper such as std::atomic or pthread_mutex_t, unless
 * `inside` is set. A library's members that lead to the user's data are parts without a name.
 */
void mp_type_path(struct mp_strings *strings, Dwarf_Die *type, uint64_t offset, uint64_t size,
                  bool inside, struct mp_path *path);

/* Such as ".workers[3].done". Interned. */
const char *mp_path_text(struct mp_strings *strings, const struct mp_path *path);

/* NULL if the path is empty. */
static inline struct mp_part *mp_path_end(struct mp_path *path)
{
    return path->count ? &path->parts[path->count - 1] : NULL;
}

static inline bool mp_path_has_element(const struct mp_path *path)
{
    for (size_t i = 0; i < path->count; i++)
        if (path->parts[i].element)
            return true;
    return false;
}

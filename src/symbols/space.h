/* Changes the list of an address space's maps, and decides how long each map's memory lasts. */
#pragma once

#include "symbols/machine.h"

/* Adds a copy of `map`, and trims or removes the maps that it overlaps. */
void mp_space_insert(struct mp_machine *machine, struct mp_space *space, const struct mp_map *map);

/* Gives an empty space the maps of another. The two share them. */
void mp_space_inherit(const struct mp_machine *machine, struct mp_space *space,
                      const struct mp_space *parent);

void mp_space_clear(const struct mp_machine *machine, struct mp_space *space);

/*
 * For a live machine, given the sorted ranges that the process has mapped now. A map that overlaps
 * none of them is removed at the second call, by when its last samples have been looked up.
 */
void mp_space_prune(struct mp_space *space, const struct mp_range *mapped, size_t count);

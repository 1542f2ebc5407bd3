/*
 * Names an array's index by its enumerator. DWARF does not say which enum indexes an array, so that
 * is taken only from the source.
 */
#pragma once

#include "symbols/dwarf/types.h"

/* If the declaration counts the elements by an enum's last enumerator, as in "hits[KIND_COUNT]". */
const char *mp_enumerator_by_size(struct mp_binary *binary, Dwarf_Die *declaration, uint64_t count,
                                  uint64_t index);

/* If the line has the array with that enumerator as its index, as in "hits[MISS]". */
const char *mp_enumerator_by_use(struct mp_binary *binary, Dwarf_Die *declaration,
                                 struct mp_source_line use, uint64_t index);

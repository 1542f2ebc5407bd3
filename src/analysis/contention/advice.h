/* What to change for one finding, in the words of its language. */
#pragma once

#include "analysis/contention/names.h"

/* Fills in the finding's `object`, `advice`, `idiom`, `fixes` and `layout`. */
void mp_advise(const struct mp_named_line *line, struct mp_arena *arena);

/* How many bytes Go needs after an element, which it cannot align, to keep the next off its lines.
 */
static inline uint64_t mp_unaligned_padding(uint64_t size, uint64_t line_size)
{
    return ((size + 2 * line_size - sizeof(uint64_t) - 1) & -line_size) - size;
}

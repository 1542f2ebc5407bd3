/* The struct that a finding lies in, with the threads that read and write each of its members. */
#pragma once

#include "analysis/contention/names.h"

/* Fills in the finding's `layout`, for the struct of the access at `index`. */
void mp_list_members(const struct mp_named_line *line, size_t index, struct mp_arena *arena);

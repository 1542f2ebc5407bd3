/* The lines that a finding's patch changes, or why it has none. */
#pragma once

#include "analysis/contention/change.h"

void mp_patch_print(FILE *out, const struct mp_patch *patch, size_t indent);

/* A diff as text: a count of the changes, a table of them, and the two runs side by side. */
#pragma once

#include "analysis/diff.h"

#include <stdio.h>

void mp_diff_text(FILE *out, const struct mp_diff *diff);

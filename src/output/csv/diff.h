/* A diff as CSV: a row for each difference, however small. */
#pragma once

#include "analysis/diff.h"

#include <stdio.h>

void mp_diff_csv(FILE *out, const struct mp_diff *diff);

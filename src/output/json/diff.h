/* A diff as JSON. */
#pragma once

#include "analysis/diff.h"

#include <stdio.h>

void mp_diff_json(FILE *out, const struct mp_diff *diff);

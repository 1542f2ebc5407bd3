/* What the contention report says of --measure, beside each finding's own figure. */
#pragma once

#include "analysis/contention/contention.h"

#include <stdio.h>

void mp_experiments_print(FILE *out, const struct mp_contention *contention);

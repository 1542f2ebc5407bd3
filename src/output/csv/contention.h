/*
 * The contention report as CSV: a row for each access, which repeats the figures of its cache line.
 */
#pragma once

#include "analysis/contention/contention.h"

#include <stdio.h>

void mp_contention_csv(FILE *out, const struct mp_profile *profile,
                       const struct mp_contention *contention);

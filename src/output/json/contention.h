/* The contention report as JSON. */
#pragma once

#include "analysis/contention/contention.h"

#include <stdio.h>

void mp_contention_json(FILE *out, const struct mp_profile *profile,
                        const struct mp_contention *contention);

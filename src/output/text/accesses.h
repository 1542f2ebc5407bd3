/* The table of a finding's accesses, followed by their call chains. */
#pragma once

#include "analysis/contention/contention.h"

#include <stdio.h>

/* The title of the column that counts the kind of sample chosen with -d. */
const char *mp_display_title(enum mp_display display);

void mp_accesses_print(FILE *out, const struct mp_finding *finding,
                       const struct mp_contention_options *options, size_t indent);

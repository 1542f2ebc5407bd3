/*
 * One finding of a contention report as text: its title, its accesses, the layout and origin of its
 * data, and advice.
 */
#pragma once

#include "analysis/contention/contention.h"

#include <stdio.h>

/* `neighbours` says that the finding is about adjacent lines, not about one shared line. */
void mp_finding_print(FILE *out, const struct mp_summary *summary, const struct mp_finding *finding,
                      const struct mp_contention_options *options, size_t rank, bool neighbours);

/*
 * The contention report as text: the summary, the findings, and remarks on what it may have missed.
 */
#pragma once

#include "analysis/contention/contention.h"

#include <stdio.h>

/* Prints only the remarks: why there are no findings, if there are none, and the caveats. */
void mp_contention_print_remarks(FILE *out, const struct mp_summary *summary,
                                 const struct mp_contention *contention);

void mp_contention_text(FILE *out, const struct mp_contention *contention);

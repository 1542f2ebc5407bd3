/*
 * The overview as text: for each event, the samples by memory level, by data and by code, and the
 * TLB misses.
 */
#pragma once

#include "analysis/report/overview.h"

#include <stdio.h>

/* Prints only the remarks that follow the tables. */
void mp_overview_print_remarks(FILE *out, const struct mp_overview *overview);

void mp_overview_text(FILE *out, const struct mp_overview *overview);

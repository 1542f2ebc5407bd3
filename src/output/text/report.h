/* A report as text: a heading and a table for each event. */
#pragma once

#include "analysis/report/report.h"

#include <stdio.h>

/* Prints the sentence above an event's rows, which says what their shares are of. */
void mp_report_print_heading(FILE *out, const struct mp_report *report, uint32_t group);

void mp_report_text(FILE *out, const struct mp_report *report);

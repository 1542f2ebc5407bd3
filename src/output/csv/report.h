/* A report as CSV: one table for all events. */
#pragma once

#include "analysis/report/report.h"

#include <stdio.h>

void mp_report_csv(FILE *out, const struct mp_report *report);

/* The overview as CSV: one table, whose first column names the part that a row belongs to. */
#pragma once

#include "analysis/report/report.h"

#include <stdio.h>

void mp_overview_csv(FILE *out, const struct mp_overview *overview);

/* A report as JSON. */
#pragma once

#include "analysis/report/report.h"
#include "output/json/encoder.h"

#include <stdio.h>

/* Writes one row as an element of the open array. */
void mp_row_write(struct mp_json *json, const struct mp_report *report, const struct mp_row *row);

/* Writes all the rows as an array called `name`. */
void mp_report_write_rows(struct mp_json *json, const char *name, const struct mp_report *report);

void mp_report_json(FILE *out, const struct mp_report *report);

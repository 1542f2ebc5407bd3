/*
 * The columns of a diff, which text and CSV share. In both functions, `events` adds a column for
 * the event where reports are compared.
 */
#pragma once

#include "analysis/diff.h"
#include "output/sheet.h"

void mp_diff_sheet_titles(struct mp_sheet *sheet, const struct mp_diff *diff, bool events);

void mp_diff_sheet_row(struct mp_sheet *sheet, const struct mp_diff *diff,
                       const struct mp_difference *difference, bool events);

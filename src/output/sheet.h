/* Tables too long to hold: written cell by cell, as aligned text, with a separator, or as CSV. */
#pragma once

#include "base/memory.h"

#include <stdio.h>

enum { MP_SHEET_COLUMNS = 128, MP_SHEET_BUFFER = 1 << 16 };

/* Zero it, and set `out`. With neither `separator` nor `csv`, cells are padded to `widths`. */
struct mp_sheet {
    FILE *out;
    const char *separator;
    bool csv;
    bool shorten;   /* a text that is wider than any column can be */
    bool measuring; /* cells only widen their columns */
    uint8_t widths[MP_SHEET_COLUMNS];

    size_t column, owed, used; /* the second is padding that a later cell will write */
    char buffer[MP_SHEET_BUFFER];
};

/* A name, which is not trusted. */
void mp_sheet_text(struct mp_sheet *sheet, const char *text, bool right);
void mp_sheet_number(struct mp_sheet *sheet, uint64_t number);
/* As a percentage; in CSV, as a fraction. */
void mp_sheet_share(struct mp_sheet *sheet, double share);
void mp_sheet_end_row(struct mp_sheet *sheet);

/* Call it before writing to `out` in any other way, and at the end. */
void mp_sheet_flush(struct mp_sheet *sheet);

#include "output/script_sheet.h"

#include "base/clock.h"
#include "base/digits.h"
#include "output/sheet.h"

#include <inttypes.h>

static void put_cell(struct mp_sheet *sheet, const struct mp_column *column,
                     const struct mp_cell *cell)
{
    char text[32];
    if (!cell->known || (column->kind == MP_COLUMN_SIGNED && (int64_t)cell->number < 0)) {
        mp_sheet_text(sheet, sheet->csv ? "" : "-", true);
    } else if (column->kind == MP_COLUMN_HEX) {
        *mp_put_hex(text, cell->number) = '\0';
        mp_sheet_text(sheet, text, true);
    } else if (column->kind == MP_COLUMN_TIME && !sheet->csv) {
        snprintf(text, sizeof(text), "%" PRIu64 ".%09" PRIu64, cell->number / MP_SECOND,
                 cell->number % MP_SECOND);
        mp_sheet_text(sheet, text, true);
    } else if (column->kind == MP_COLUMN_KEY || column->kind == MP_COLUMN_TEXT) {
        mp_sheet_text(sheet, cell->text.text, false);
    } else {
        mp_sheet_number(sheet, cell->number);
    }
}

void mp_script_sheet_row(void *sheet, const struct mp_script *script)
{
    for (size_t i = 0; i < script->count; i++)
        put_cell(sheet, &script->columns[i], &script->cells[i]);
    mp_sheet_end_row(sheet);
}

void mp_script_sheet_end(void *sheet)
{
    mp_sheet_flush(sheet);
    free(sheet);
}

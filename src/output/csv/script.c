/* Samples as CSV: a row of titles, and then a row for each sample. */
#include "output/csv/writers.h"

#include "output/script_sheet.h"
#include "output/sheet.h"

static void *begin(FILE *out, const struct mp_script *script)
{
    struct mp_sheet *sheet = mp_zalloc(1, sizeof(*sheet));
    sheet->out = out;
    sheet->csv = true;
    for (size_t i = 0; i < script->count; i++)
        mp_sheet_text(sheet, script->columns[i].name, false);
    mp_sheet_end_row(sheet);
    return sheet;
}

const struct mp_script_writer mp_script_csv = {begin, mp_script_sheet_row, mp_script_sheet_end};

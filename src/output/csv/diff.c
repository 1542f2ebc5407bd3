/* A diff as CSV: a row for each difference, however small. */
#include "output/csv/writers.h"

#include "output/diff_sheet.h"
#include "output/sheet.h"

void mp_diff_csv(FILE *out, const struct mp_diff *diff)
{
    MP_AUTOFREE struct mp_sheet *sheet = mp_zalloc(1, sizeof(*sheet));
    sheet->out = out;
    sheet->csv = true;
    mp_diff_sheet_titles(sheet, diff, true);
    mp_vec_each (difference, &diff->differences)
        mp_diff_sheet_row(sheet, diff, difference, true);
    mp_sheet_flush(sheet);
}

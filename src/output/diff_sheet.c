#include "output/diff_sheet.h"

#include "output/differences.h"
#include "output/numbers.h"

/* Without a difference, it puts the titles. CSV has them last, since scripts count its columns. */
static void put_seconds(struct mp_sheet *sheet, const struct mp_diff *diff,
                        const struct mp_difference *difference, bool last)
{
    static const char *const titles[] = {"old_seconds", "new_seconds"};
    if (!diff->options || diff->summaries[MP_OLD]->recording->measure != MP_MEASURE_TIME ||
        last != sheet->csv)
        return;
    for (int side = 0; side < MP_SIDES; side++)
        mp_sheet_text(
            sheet, difference ? mp_bare_seconds(difference->sides[side].weight).text : titles[side],
            true);
}

void mp_diff_sheet_titles(struct mp_sheet *sheet, const struct mp_diff *diff, bool events)
{
    static const char *const titles[] = {"change", "old_share", "old_samples", "new_share",
                                         "new_samples"};
    static const char *const of_findings[] = {"verdict", "object", "symbol"};
    for (size_t i = 0; i < MP_COUNT(titles); i++)
        mp_sheet_text(sheet, titles[i], i);
    put_seconds(sheet, diff, NULL, false);
    if (diff->options && events)
        mp_sheet_text(sheet, "event", false);
    for (size_t i = 0; i < (diff->options ? diff->options->key_count : MP_COUNT(of_findings)); i++)
        mp_sheet_text(sheet, diff->options ? diff->options->keys[i]->name : of_findings[i], false);
    put_seconds(sheet, diff, NULL, true);
    mp_sheet_end_row(sheet);
}

void mp_diff_sheet_row(struct mp_sheet *sheet, const struct mp_diff *diff,
                       const struct mp_difference *difference, bool events)
{
    mp_sheet_text(sheet, mp_change_name(difference->change), false);
    for (int side = 0; side < MP_SIDES; side++) {
        mp_sheet_share(sheet, difference->sides[side].share);
        mp_sheet_number(sheet, difference->sides[side].samples);
    }
    put_seconds(sheet, diff, difference, false);
    if (diff->options && events)
        mp_sheet_text(sheet, difference->event, false);
    for (size_t k = 0; diff->options && k < diff->options->key_count; k++)
        mp_sheet_text(sheet, difference->cells[k], false);
    if (!diff->options) {
        const struct mp_finding *finding = difference->latest;
        mp_sheet_text(sheet, mp_verdict_name(finding->verdict), false);
        mp_sheet_text(sheet, finding->object ? finding->object : "", false);
        mp_sheet_text(sheet, mp_access_function(mp_hottest_access(finding)), false);
    }
    put_seconds(sheet, diff, difference, true);
    mp_sheet_end_row(sheet);
}

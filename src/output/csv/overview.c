/* The overview as CSV: one table, whose first column names the part that a row belongs to. */
#include "output/csv/writers.h"

#include "output/hotspot_words.h"
#include "output/numbers.h"
#include "output/sheet.h"

static void put_figure(struct mp_sheet *sheet, bool known, uint64_t figure)
{
    if (known)
        mp_sheet_number(sheet, figure);
    else
        mp_sheet_text(sheet, "", false);
}

static void end_row(struct mp_sheet *sheet, const struct mp_summary *summary, uint64_t weight)
{
    const bool timed = summary->recording->measure == MP_MEASURE_TIME;
    mp_sheet_text(sheet, timed ? mp_bare_seconds(weight).text : "", false);
    mp_sheet_end_row(sheet);
}

static void put_row(struct mp_sheet *sheet, const char *part, const struct mp_report *report,
                    const struct mp_row *row)
{
    const struct mp_spread spread = row->spread ? *row->spread : (struct mp_spread){0};
    mp_sheet_text(sheet, part, false);
    mp_sheet_text(sheet, report->summary.recording->groups.at[row->group], false);
    mp_sheet_share(sheet, row->share);
    mp_sheet_number(sheet, row->samples);
    mp_sheet_number(sheet, mp_row_weight(report, row));
    put_figure(sheet, row->spread, (row->latency + row->samples / 2) / row->samples);
    put_figure(sheet, row->spread, spread.p50);
    put_figure(sheet, row->spread, spread.p90);
    put_figure(sheet, row->spread, spread.p99);
    put_figure(sheet, row->working_set, row->working_set);
    for (size_t k = 0; k < 2; k++) {
        struct mp_key_text cell = {.text = ""};
        if (k < report->options.key_count)
            mp_key_print(report->options.keys[k], report->resolver, row->values[k], &cell);
        mp_sheet_text(sheet, cell.text, false);
    }
    end_row(sheet, &report->summary, row->weight);
}

static void put_hotspot(struct mp_sheet *sheet, const struct mp_summary *summary,
                        const struct mp_hotspot *hotspot)
{
    enum { LATENCY_COLUMNS = 4 };
    mp_sheet_text(sheet, "hotspot", false);
    mp_sheet_text(sheet, "", false);
    mp_sheet_share(sheet, hotspot->share);
    mp_sheet_number(sheet, hotspot->samples);
    mp_sheet_number(sheet, hotspot->weight);
    for (int i = 0; i < LATENCY_COLUMNS; i++)
        put_figure(sheet, false, 0);
    put_figure(sheet, true, hotspot->facts.range);
    mp_sheet_text(sheet, mp_hotspot_data(hotspot), false);
    mp_sheet_text(sheet, mp_cause_name(hotspot->why.cause), false);
    end_row(sheet, summary, hotspot->weight);
}

void mp_overview_csv(FILE *out, const struct mp_overview *overview)
{
    static const char *const parts[] = {"level", "object", "code", "tlb_miss", "member"};
    MP_AUTOFREE struct mp_sheet *sheet = mp_zalloc(1, sizeof(*sheet));
    sheet->out = out;
    sheet->csv = true;
    fputs("part,event,share,samples,weight,mean,p50,p90,p99,working_set,name,detail,seconds\n",
          out);
    for (size_t part = 0; part < MP_OVERVIEW_PARTS; part++) {
        for (size_t i = 0; i < overview->parts[part].row_count; i++) {
            struct mp_row row;
            mp_report_row(&overview->parts[part], i, &row);
            put_row(sheet, parts[part], &overview->parts[part], &row);
        }
    }
    mp_vec_each (hotspot, &overview->hotspots.list)
        put_hotspot(sheet, &overview->hotspots.summary, hotspot);
    mp_sheet_flush(sheet);
}

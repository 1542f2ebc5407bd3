#include "output/formats.h"
#include "output/summary.h"
#include "output/text.h"

#include <inttypes.h>

/* Columns are sized for the first rows. A longer text further down pushes its row along. */
enum { SIZING_ROWS = 2000, WIDEST_COLUMN = 60 };

static bool has_latency(const struct mp_report *report, uint32_t group)
{
    return report->groups[group].latency;
}

static void size_columns(const struct mp_report *report, size_t first, size_t *widths)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const struct mp_report_options *options = &report->options;
    for (size_t k = 0; k < options->key_count; k++)
        widths[k] = strlen(options->keys[k]->name);
    for (size_t i = first; i < MP_MIN(report->row_count, first + SIZING_ROWS); i++) {
        struct mp_row row = mp_report_row(report, i);
        for (size_t k = 0;
             k < options->key_count && row.group == mp_report_row(report, first).group; k++) {
            struct mp_key_text cell;
            mp_key_print(options->keys[k], report->profile, row.values[k], &cell);
            size_t width = mp_width(mp_clean(&arena, cell.text));
            widths[k] = MP_MAX(widths[k], MP_MIN(width, WIDEST_COLUMN));
        }
    }
}

static void print_cell(FILE *out, const struct mp_report *report, size_t column, const char *text,
                       size_t width)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    bool last = column + 1 == report->options.key_count,
         right = report->options.keys[column]->numeric;
    text = mp_clean(&arena, text);
    if (!last)
        text = mp_shorten(&arena, text, WIDEST_COLUMN);
    int spare = (int)(width - MP_MIN(mp_width(text), width));
    fprintf(out, "  %*s%s%*s", right ? spare : 0, "", text, right || last ? 0 : spare, "");
}

static void print_heading(FILE *out, const struct mp_report *report, uint32_t group,
                          const size_t *widths)
{
    const struct mp_profile *profile = report->profile;
    bool by_count = profile->measure == MP_MEASURE_LATENCY && !has_latency(report, group);
    fputc('\n', out);
    mp_paragraph(out, 0, "%s: %s sample%s, shares of %s", profile->groups.at[group],
                 mp_count(report->groups[group].samples).text,
                 mp_plural(report->groups[group].samples),
                 by_count ? "samples" : mp_measure_phrase(profile));
    fprintf(out, "\n  share   samples%s", has_latency(report, group) ? "  mean latency" : "");
    for (size_t k = 0; k < report->options.key_count; k++)
        print_cell(out, report, k, report->options.keys[k]->name, widths[k]);
    fputc('\n', out);
}

void mp_report_text(FILE *out, const struct mp_report *report)
{
    size_t widths[MP_MAX_KEYS] = {0};
    uint32_t group = UINT32_MAX;
    mp_summary_text(out, report->profile);
    for (size_t i = 0; i < report->row_count; i++) {
        struct mp_row row = mp_report_row(report, i);
        if (row.group != group) {
            size_columns(report, i, widths);
            print_heading(out, report, group = row.group, widths);
        }
        fprintf(out, "%6.2f%%  %8" PRIu64, 100 * row.share, row.samples);
        if (has_latency(report, group))
            fprintf(out, "  %12" PRIu64, (row.latency + row.samples / 2) / row.samples);
        for (size_t k = 0; k < report->options.key_count; k++) {
            struct mp_key_text cell;
            mp_key_print(report->options.keys[k], report->profile, row.values[k], &cell);
            print_cell(out, report, k, cell.text, widths[k]);
        }
        fputc('\n', out);
    }
}

void mp_report_json(FILE *out, const struct mp_report *report)
{
    struct mp_profile *profile = report->profile;
    struct mp_json json = mp_summary_json(out, profile);
    mp_json_open(&json, "rows", '[');
    for (size_t i = 0; i < report->row_count; i++) {
        struct mp_row row = mp_report_row(report, i);
        mp_json_open(&json, NULL, '{');
        mp_json_text(&json, "event", profile->groups.at[row.group]);
        mp_json_real(&json, "share", row.share);
        mp_json_number(&json, "samples", row.samples);
        mp_json_number(&json, "weight",
                       profile->measure == MP_MEASURE_LATENCY ? row.latency : row.weight);
        for (size_t k = 0; k < report->options.key_count; k++) {
            struct mp_key_text cell;
            mp_key_print(report->options.keys[k], profile, row.values[k], &cell);
            mp_json_text(&json, report->options.keys[k]->name, cell.text);
        }
        mp_json_close(&json, '}');
    }
    mp_json_close(&json, ']');
    mp_json_close(&json, '}');
}

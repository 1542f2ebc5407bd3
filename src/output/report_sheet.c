/* A report as text or CSV. */
#include "output/formats.h"
#include "output/sheet.h"
#include "output/summary.h"
#include "output/text.h"

/* Columns are sized for the first rows. A longer text further down pushes its row along. */
enum { SIZING_ROWS = 2000, MOST_CALLERS = 12 };

struct printer {
    const struct mp_report *report;
    bool latency; /* the rows have one */
    struct mp_sheet sheet;
};

static bool of_branches(const struct mp_report *report)
{
    for (size_t i = 0; i < report->options.key_count; i++)
        if (report->options.keys[i]->needs == PERF_SAMPLE_BRANCH_STACK)
            return true;
    return false;
}

static void put_titles(struct printer *printer)
{
    const struct mp_report_options *options = &printer->report->options;
    struct mp_sheet *sheet = &printer->sheet;
    static const char *const plain[] = {"share", "samples"}, *const spread[] = {"p50", "p90",
                                                                                "p99"};
    if (sheet->csv)
        mp_sheet_text(sheet, "event", false);
    for (size_t i = 0; i < MP_COUNT(plain) && !options->field_count; i++)
        mp_sheet_text(sheet, plain[i], true);
    if (!options->field_count && (sheet->csv || printer->latency))
        mp_sheet_text(sheet, sheet->csv ? "weight" : "mean", true);
    for (size_t i = 0; i < MP_COUNT(spread) && printer->latency && options->percentiles; i++)
        mp_sheet_text(sheet, spread[i], true);
    for (const struct mp_field *const *field = options->fields;
         field < options->fields + options->field_count; field++) {
        for (size_t i = 0; i < MP_MAX((*field)->count, 1); i++) {
            MP_AUTOFREE char *title = mp_format((*field)->parts ? "%s:%s" : "%s", (*field)->name,
                                                (*field)->parts ? (*field)->parts[i] : "");
            mp_sheet_text(sheet, title, true);
        }
    }
    if (printer->report->working_sets)
        mp_sheet_text(sheet, sheet->csv ? "working_set" : "working set", true);
    for (size_t i = 0; i < options->key_count; i++) {
        const char *name = options->keys[i]->name;
        mp_sheet_text(sheet, sheet->csv && strcmp(name, "weight") == 0 ? "weight_key" : name,
                      options->keys[i]->numeric);
    }
    mp_sheet_end_row(sheet);
}

static void put_fields(struct printer *printer, const struct mp_row *row)
{
    const struct mp_report *report = printer->report;
    const uint64_t *counter = row->counters;
    for (size_t i = 0; i < report->options.field_count; i++) {
        const struct mp_field *field = report->options.fields[i];
        if (field->kind == MP_ROW_SHARE)
            mp_sheet_share(&printer->sheet, row->share);
        if (field->kind == MP_ROW_SAMPLES)
            mp_sheet_number(&printer->sheet, row->samples);
        for (size_t k = 0; k < field->count; k++, counter++) {
            if (field->kind == MP_PLAIN_SUM)
                mp_sheet_number(&printer->sheet, *counter);
            else
                mp_sheet_share(&printer->sheet, mp_field_share(report, row, field, *counter));
        }
    }
}

static void put_row(struct printer *printer, const struct mp_row *row)
{
    const struct mp_report *report = printer->report;
    const struct mp_report_options *options = &report->options;
    struct mp_sheet *sheet = &printer->sheet;
    if (sheet->csv)
        mp_sheet_text(sheet, report->profile->groups.at[row->group], false);
    if (!options->field_count) {
        mp_sheet_share(sheet, row->share);
        mp_sheet_number(sheet, row->samples);
        if (sheet->csv)
            mp_sheet_number(sheet, mp_row_weight(report, row));
        else if (printer->latency)
            mp_sheet_number(sheet, (row->latency + row->samples / 2) / MP_MAX(row->samples, 1));
    }
    if (printer->latency && options->percentiles) {
        const struct mp_spread *spread = row->spread ? row->spread : &(struct mp_spread){0};
        mp_sheet_number(sheet, spread->p50);
        mp_sheet_number(sheet, spread->p90);
        mp_sheet_number(sheet, spread->p99);
    }
    put_fields(printer, row);
    if (report->working_sets && row->working_set && sheet->csv) {
        mp_sheet_number(sheet, row->working_set);
    } else if (report->working_sets) {
        MP_AUTOFREE char *size =
            mp_format(row->working_set ? "~%s" : "%.0s", mp_size(row->working_set).text);
        mp_sheet_text(sheet, size, true);
    }
    for (size_t i = 0; i < options->key_count; i++) {
        struct mp_key_text cell;
        cell.text = "";
        if (i < row->depth && (!options->hierarchy || sheet->csv || i + 1 == row->depth))
            mp_key_print(options->keys[i], report->profile, row->values[i], &cell);
        mp_sheet_text(sheet, cell.text, options->keys[i]->numeric);
    }
    mp_sheet_end_row(sheet);
}

static void put_chains(struct printer *printer, const struct mp_row *row)
{
    mp_sheet_flush(&printer->sheet);
    for (const struct mp_chain *chain = row->chains; chain < row->chains + row->chain_count;
         chain++) {
        MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
        const char *text = "";
        for (size_t i = 0; i < MP_MIN(chain->depth, MOST_CALLERS); i++)
            text = mp_arena_format(&arena, "%s%s%s", text, i ? " < " : "", chain->functions[i]);
        fprintf(printer->sheet.out, "    %6.2f%%  ", 100 * chain->share);
        mp_continue_paragraph(
            printer->sheet.out, 13,
            chain->depth > MOST_CALLERS ? mp_arena_format(&arena, "%s < ...", text) : text);
    }
}

size_t mp_report_print_event(FILE *out, const struct mp_report *report, size_t first)
{
    MP_AUTOFREE struct printer *printer = mp_zalloc(1, sizeof(*printer));
    struct mp_row row;
    mp_report_row(report, first, &row);
    uint32_t group = row.group;
    printer->report = report;
    printer->latency = report->groups[group].latency &&
                       report->profile->measure == MP_MEASURE_LATENCY && !of_branches(report);
    printer->sheet.out = out;
    printer->sheet.shorten = report->options.shorten;
    printer->sheet.separator = report->options.separator;
    size_t index = first;
    for (int measuring = 1; measuring >= 0; measuring--) {
        size_t end = measuring ? MP_MIN(report->row_count, first + SIZING_ROWS) : report->row_count;
        printer->sheet.measuring = measuring;
        if (!measuring && report->options.separator)
            fputs("# ", out);
        put_titles(printer);
        for (index = first; index < end && (mp_report_row(report, index, &row), row.group == group);
             index++) {
            put_row(printer, &row);
            if (row.chain_count && !measuring)
                put_chains(printer, &row);
        }
    }
    mp_sheet_flush(&printer->sheet);
    return index;
}

void mp_report_print_heading(FILE *out, const struct mp_report *report, uint32_t group)
{
    const struct mp_profile *profile = report->profile;
    static const char *const nouns[][2] = {{"sample", "samples"}, {"branch", "branches"}};
    const struct mp_group_total *total = &report->groups[group];
    bool counted = total->weight == total->samples,
         cycles = profile->measure == MP_MEASURE_LATENCY && total->latency && !of_branches(report);
    fputc('\n', out);
    mp_paragraph(out, 0, "%s: %s %s. Shares are of %s%s.", profile->groups.at[group],
                 mp_count(total->samples).text, nouns[of_branches(report)][total->samples != 1],
                 counted ? "their number" : mp_measure_phrase(profile),
                 cycles ? "; latencies are in cycles" : "");
    fputc('\n', out);
}

/* What comes before an event's table. The first has the summary too. */
static void print_prose(FILE *out, const struct mp_report *report, size_t index)
{
    struct mp_row row;
    if (!index)
        mp_summary_text(out, report->profile);
    if (!index && report->profile->levels)
        mp_paragraph(
            out, 0,
            "Values with a ~ are inferred: a level from the working set, HitM from contention.");
    if (index == report->row_count)
        return;
    mp_report_row(report, index, &row);
    mp_report_print_heading(out, report, row.group);
}

/* As in perf, a script that reads separated cells can skip every line that starts with #. */
static void print_comments(FILE *out, const struct mp_report *report, size_t index)
{
    MP_AUTOFREE char *text = NULL;
    size_t size;
    FILE *memory = open_memstream(&text, &size);
    if (!memory)
        mp_out_of_memory();
    print_prose(memory, report, index);
    if (fclose(memory) != 0)
        mp_out_of_memory();
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            fprintf(out, "# %s\n", line);
}

void mp_report_text(FILE *out, const struct mp_report *report)
{
    size_t index = 0;
    do {
        (report->options.separator ? print_comments : print_prose)(out, report, index);
        if (index < report->row_count)
            index = mp_report_print_event(out, report, index);
    } while (index < report->row_count);
}

void mp_report_csv(FILE *out, const struct mp_report *report)
{
    MP_AUTOFREE struct printer *printer = mp_zalloc(1, sizeof(*printer));
    printer->report = report;
    printer->latency = report->profile->measure == MP_MEASURE_LATENCY;
    printer->sheet.out = out;
    printer->sheet.csv = true;
    put_titles(printer);
    for (size_t i = 0; i < report->row_count; i++) {
        struct mp_row row;
        mp_report_row(report, i, &row);
        put_row(printer, &row);
    }
    mp_sheet_flush(&printer->sheet);
}

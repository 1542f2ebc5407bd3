#include "output/formats.h"
#include "output/sheet.h"
#include "output/summary.h"
#include "output/text.h"

#include <math.h>

static const char *const side_names[] = {"old", "new"};

/* The access that stands for a finding. */
static const struct mp_access *hottest(const struct mp_finding *finding)
{
    const struct mp_access *best = finding->accesses;
    for (size_t i = 0; i < finding->access_count; i++)
        best = finding->accesses[i].samples > best->samples ? &finding->accesses[i] : best;
    return best;
}

static const char *function_of(const struct mp_access *access)
{
    const char *function = access->caller ? access->caller : access->symbol;
    return function ? function : access->dso ? access->dso : "";
}

static void print_runs(FILE *out, const struct mp_diff *diff)
{
    struct mp_grid grid;
    mp_grid_init(&grid, "lrrrrrs", " ,run time,user time,samples,lost,unresolved,recording");
    for (int side = 0; side < MP_SIDES; side++) {
        const struct mp_profile *profile = diff->profiles[side];
        mp_grid_add(&grid, "%s", side_names[side]);
        mp_grid_add(&grid, "%s", mp_seconds(mp_profile_duration(profile)).text);
        mp_grid_add(&grid, "%s", profile->run.user ? mp_seconds(profile->run.user).text : "");
        mp_grid_add(&grid, "%s", mp_count(profile->totals.samples).text);
        mp_grid_add(&grid, "%s", mp_count(profile->totals.lost).text);
        mp_grid_add(&grid, "%s", mp_count(mp_unresolved(profile)).text);
        mp_grid_add(&grid, "%s", profile->reader.name);
    }
    mp_grid_print(&grid, out, 0);
    double old = (double)mp_profile_duration(diff->profiles[MP_OLD]);
    if (old > 0)
        fprintf(out,
                "\nThe new run took %.2f times as long. That is one run of each: repeat them "
                "before you trust it.\n",
                (double)mp_profile_duration(diff->profiles[MP_NEW]) / old);
    double before = mp_busy_cpus(diff->profiles[MP_OLD]),
           after = mp_busy_cpus(diff->profiles[MP_NEW]);
    if (MP_MIN(before, after) > 0 && MP_MIN(before, after) < 0.8 * MP_MAX(before, after))
        mp_paragraph(
            out, 0,
            "The old run kept %.1f CPUs busy, and the new %.1f. If other work crowded one of "
            "them, its threads had less chance to contend.",
            before, after);
}

static bool shares_its_object(const struct mp_diff *diff, const struct mp_finding *finding)
{
    mp_vec_each (difference, &diff->differences) {
        const struct mp_finding *other = difference->latest;
        if (other != finding && other->object && strcmp(other->object, finding->object) == 0)
            return true;
    }
    return false;
}

static void print_findings(FILE *out, const struct mp_diff *diff)
{
    struct mp_grid grid;
    mp_grid_init(&grid, "lrrrlsS", "change,old,new,noise,verdict,data,where");
    mp_vec_each (difference, &diff->differences) {
        const struct mp_finding *finding = difference->latest,
                                *old = difference->sides[MP_OLD].finding;
        const struct mp_access *access = hottest(finding);
        mp_grid_add(&grid, "%s", mp_change_name(difference->change));
        for (int side = 0; side < MP_SIDES; side++)
            mp_grid_add(&grid, "%s",
                        difference->sides[side].finding
                            ? mp_percent(difference->sides[side].share).text
                            : "-");
        mp_grid_add(&grid, "%s", mp_percent(MP_MIN(difference->noise, 1)).text);
        if (old && old->verdict != finding->verdict)
            mp_grid_add(&grid, "%s, was %s", mp_verdict_name(finding->verdict),
                        mp_verdict_name(old->verdict));
        else
            mp_grid_add(&grid, "%s", mp_verdict_name(finding->verdict));
        if (!finding->object)
            mp_grid_add(&grid, "%s", access->data ? access->data : "");
        else if (access->data && shares_its_object(diff, finding))
            mp_grid_add(&grid, "%s in %s", access->data, finding->object);
        else
            mp_grid_add(&grid, "%s", finding->object);
        /* A typed block's name has a place in it already, and needs the room. */
        mp_grid_add(&grid, "%s",
                    access->type && access->origin ? ""
                    : access->srcline              ? access->srcline
                                                   : function_of(access));
    }
    mp_grid_print(&grid, out, 0);
}

static void put_row(struct mp_sheet *sheet, const struct mp_diff *diff,
                    const struct mp_difference *difference, bool events)
{
    mp_sheet_text(sheet, mp_change_name(difference->change), false);
    for (int side = 0; side < MP_SIDES; side++) {
        mp_sheet_share(sheet, difference->sides[side].share);
        mp_sheet_number(sheet, difference->sides[side].samples);
    }
    if (diff->options && events)
        mp_sheet_text(sheet, difference->event, false);
    for (size_t k = 0; diff->options && k < diff->options->key_count; k++)
        mp_sheet_text(sheet, difference->cells[k], false);
    if (!diff->options) {
        const struct mp_finding *finding = difference->latest;
        mp_sheet_text(sheet, mp_verdict_name(finding->verdict), false);
        mp_sheet_text(sheet, finding->object ? finding->object : "", false);
        mp_sheet_text(sheet, function_of(hottest(finding)), false);
    }
    mp_sheet_end_row(sheet);
}

/* The text leaves out the long tail of rows that were small and stay so. */
static bool is_trifle(const struct mp_difference *difference)
{
    return difference->change == MP_CHANGE_NONE &&
           MP_MAX(difference->sides[MP_OLD].share, difference->sides[MP_NEW].share) <
               MP_LISTED_COST;
}

static void print_sheet(FILE *out, const struct mp_diff *diff, bool csv)
{
    static const char *const titles[] = {"change", "old_share", "old_samples", "new_share",
                                         "new_samples"};
    static const char *const of_findings[] = {"verdict", "object", "symbol"};
    MP_AUTOFREE struct mp_sheet *sheet = mp_zalloc(1, sizeof(*sheet));
    sheet->out = out;
    sheet->csv = csv;
    sheet->shorten = diff->options && diff->options->shorten;
    bool events = csv;
    mp_vec_each (difference, &diff->differences)
        events |= difference->event != diff->differences.at[0].event;
    for (int measuring = !csv; measuring >= 0; measuring--) {
        sheet->measuring = measuring;
        for (size_t i = 0; i < MP_COUNT(titles); i++)
            mp_sheet_text(sheet, titles[i], i);
        if (diff->options && events)
            mp_sheet_text(sheet, "event", false);
        for (size_t i = 0; i < (diff->options ? diff->options->key_count : MP_COUNT(of_findings));
             i++)
            mp_sheet_text(sheet, diff->options ? diff->options->keys[i]->name : of_findings[i],
                          false);
        mp_sheet_end_row(sheet);
        mp_vec_each (difference, &diff->differences)
            if (csv || !is_trifle(difference))
                put_row(sheet, diff, difference, events);
    }
    mp_sheet_flush(sheet);
    size_t trifles = 0;
    mp_vec_each (difference, &diff->differences)
        trifles += !csv && is_trifle(difference);
    if (trifles)
        fprintf(out, "%s more unchanged row%s below 1%%: see --format csv.\n",
                mp_count(trifles).text, mp_plural(trifles));
}

void mp_diff_csv(FILE *out, const struct mp_diff *diff)
{
    print_sheet(out, diff, true);
}

static void count_changes(const struct mp_diff *diff, size_t *counts)
{
    mp_vec_each (difference, &diff->differences)
        counts[difference->change]++;
}

static void print_answer(FILE *out, const struct mp_diff *diff)
{
    size_t counts[MP_CHANGE_NONE + 1] = {0};
    count_changes(diff, counts);
    bool blind = false;
    for (int side = 0; side < MP_SIDES && !diff->options; side++) {
        const char *why = mp_contention_blindness(diff->profiles[side], MP_FEW_SAMPLES);
        if (why)
            mp_paragraph(out, 0, "The %s recording cannot be judged: %s.", side_names[side], why);
        blind |= why != NULL;
    }
    const char *comma = "";
    for (int change = 0; change < MP_CHANGE_NONE; change++)
        if (counts[change] &&
            fprintf(out, "%s%zu %s", comma, counts[change], mp_change_name(change)))
            comma = ", ";
    if (*comma || !blind)
        fputs(*comma                    ? ".\n"
              : diff->options           ? "No change in the shares beyond the sampling noise.\n"
              : diff->differences.count ? "No change beyond the sampling noise.\n"
                                        : "No change: neither recording has a finding.\n",
              out);
}

static void print_legend(FILE *out, const struct mp_diff *diff)
{
    bool overruled = false;
    mp_vec_each (difference, &diff->differences)
        overruled |= difference->change == MP_CHANGE_NONE &&
                     fabs(difference->sides[MP_NEW].share - difference->sides[MP_OLD].share) >
                         difference->noise;
    fputc('\n', out);
    mp_paragraph(out, 0, "%s are of each run's own %s.%s",
                 diff->options ? "Shares" : "Costs are upper bounds, and",
                 mp_measure_phrase(diff->profiles[MP_NEW]),
                 overruled ? " A share that moved is unchanged if the time behind it did not."
                           : "");
    fputc('\n', out);
}

void mp_diff_text(FILE *out, const struct mp_diff *diff)
{
    print_answer(out, diff);
    fputc('\n', out);
    if (diff->options)
        print_sheet(out, diff, false);
    else
        print_findings(out, diff);
    if (diff->differences.count)
        print_legend(out, diff);
    print_runs(out, diff);
}

static void write_difference(struct mp_json *json, const struct mp_diff *diff,
                             const struct mp_difference *difference)
{
    mp_json_open(json, NULL, '{');
    mp_json_text(json, "change", mp_change_name(difference->change));
    if (diff->options) {
        mp_json_text(json, "event", difference->event);
        for (size_t k = 0; k < diff->options->key_count; k++)
            mp_json_text(json, diff->options->keys[k]->name, difference->cells[k]);
    } else {
        mp_json_text(json, "verdict", mp_verdict_name(difference->latest->verdict));
        mp_json_text(json, "object", difference->latest->object);
    }
    mp_json_real(json, "noise", difference->noise);
    for (int side = 0; side < MP_SIDES; side++) {
        const struct mp_finding *finding = difference->sides[side].finding;
        if (!diff->options && !finding) {
            mp_json_text(json, side_names[side], NULL);
            continue;
        }
        mp_json_open(json, side_names[side], '{');
        mp_json_real(json, finding ? "cost" : "share", difference->sides[side].share);
        mp_json_number(json, "samples", difference->sides[side].samples);
        if (finding)
            mp_finding_write(json, "line", finding);
        mp_json_close(json, '}');
    }
    mp_json_close(json, '}');
}

void mp_diff_json(FILE *out, const struct mp_diff *diff)
{
    size_t counts[MP_CHANGE_NONE + 1] = {0};
    count_changes(diff, counts);
    struct mp_json json = {out, .broken_depth = 2};
    mp_json_open(&json, NULL, '{');
    mp_json_number(&json, "schema", MP_JSON_SCHEMA);
    for (int side = 0; side < MP_SIDES; side++)
        mp_recording_write(&json, side_names[side], diff->profiles[side]);
    mp_json_open(&json, "counts", '{');
    for (int change = 0; change <= MP_CHANGE_NONE; change++)
        mp_json_number(&json, mp_change_name(change), counts[change]);
    mp_json_close(&json, '}');
    mp_json_open(&json, diff->options ? "rows" : "findings", '[');
    mp_vec_each (difference, &diff->differences)
        write_difference(&json, diff, difference);
    mp_json_close(&json, ']');
    mp_json_close(&json, '}');
}

#include "analysis/report/report.h"

#include "analysis/report/details.h"
#include "analysis/report/rank.h"
#include "base/prefetch.h"

#include <math.h>

enum { KEY_HEAD = 4, MAX_CHILDREN = 256 };
#define LOG_SCALE 65536.0

struct mp_error *mp_report_add_key(struct mp_report_options *options, const char *name)
{
    const struct mp_key *key;
    MP_TRY(mp_key_find(name, &key));
    for (size_t i = 0; i < options->key_count; i++)
        if (options->keys[i] == key)
            return NULL;
    if (options->key_count == MP_MAX_KEYS)
        return mp_error(MP_ERROR_USAGE, "a report takes at most %d sort keys.", MP_MAX_KEYS);
    options->keys[options->key_count++] = key;
    return NULL;
}

static size_t key_size(const struct mp_key *key)
{
    return key->name_value ? sizeof(uint32_t) : sizeof(uint64_t);
}

static void lay_out(struct mp_report *report)
{
    const struct mp_report_options *options = &report->options;
    struct mp_grouping *grouping = report->grouping;
    size_t size = KEY_HEAD;
    for (size_t i = 0; i < options->key_count; i++) {
        grouping->offsets[i] = (uint16_t)size;
        size += key_size(options->keys[i]);
        report->working_sets |= options->keys[i]->infers == MP_INFERS_LEVEL &&
                                report->summary.recording->measure == MP_MEASURE_TIME;
    }
    for (size_t i = 0; i < options->field_count; i++) {
        if (options->fields[i]->children)
            grouping->children_at = grouping->counter_count + 1;
        grouping->counter_count += options->fields[i]->count;
    }
    grouping->counter_count += report->working_sets;
    uint32_t words = grouping->key_words = (uint32_t)(size + 7) / 8;
    grouping->rows = (struct mp_table){
        words, (uint32_t)(8 * (words + grouping->counter_count) + sizeof(struct mp_sums))};
}

static void make_key(struct mp_report *report, const struct mp_step *step, uint64_t *key)
{
    struct mp_grouping *grouping = report->grouping;
    const struct mp_report_options *options = &report->options;
    uint8_t *bytes = (uint8_t *)key;
    key[grouping->key_words - 1] = 0;
    memcpy(bytes,
           (uint16_t[]){(uint16_t)report->summary.recording->roles.at[step->sample->event].group,
                        (uint16_t)options->key_count},
           KEY_HEAD);
    mp_key_context_focus(&grouping->context, step);
    for (size_t i = 0; i < options->key_count; i++) {
        uint64_t value = mp_key_value(&grouping->context, options->keys[i]);
        if (options->keys[i]->name_value)
            memcpy(bytes + grouping->offsets[i], &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
        else
            memcpy(bytes + grouping->offsets[i], &value, sizeof(value));
    }
}

static size_t add_weight(struct mp_table *rows, const uint64_t *key, uint64_t hash, uint64_t weight,
                         bool unweighed)
{
    uint64_t *entry = mp_table_get_hashed(rows, key, hash);
    struct mp_sums *sums = (struct mp_sums *)(entry + rows->key_words);
    sums->weight += weight;
    sums->samples++;
    sums->unweighed += unweighed;
    return (size_t)((char *)entry - rows->entries);
}

/* Each item is a row's key, followed by a weight that is 0 for a sample without a latency. */
struct batch {
    struct mp_table *rows;
    const uint64_t *items;
    size_t key_words;
    uint64_t hashes[64]; /* of the items that are prefetched and not yet added */
};

static inline const uint64_t *item_at(const struct batch *batch, size_t index)
{
    return batch->items + index * (batch->key_words + 1);
}

static inline void prefetch_slot(void *context, size_t index)
{
    struct batch *batch = context;
    uint64_t hash = mp_hash(item_at(batch, index), batch->key_words);
    batch->hashes[index % MP_COUNT(batch->hashes)] = hash;
    mp_table_prefetch_slot(batch->rows, hash);
}

static inline void prefetch_row(void *context, size_t index)
{
    const struct batch *batch = context;
    mp_table_prefetch_entry(batch->rows, batch->hashes[index % MP_COUNT(batch->hashes)]);
}

static inline void add_queued(void *context, size_t index)
{
    const struct batch *batch = context;
    const uint64_t *item = item_at(batch, index), weight = item[batch->key_words];
    add_weight(batch->rows, item, batch->hashes[index % MP_COUNT(batch->hashes)], MP_MAX(weight, 1),
               !weight);
}

static void add_batch(void *context, const void *items, size_t count)
{
    struct mp_table *rows = context;
    mp_prefetch_loop(&(struct batch){rows, items, rows->key_words}, count, prefetch_slot,
                     prefetch_row, NULL, add_queued);
}

static void add_with_counters(struct mp_report *report, const struct mp_step *step,
                              const uint64_t *key)
{
    struct mp_table *rows = &report->grouping->rows;
    size_t row =
        add_weight(rows, key, mp_hash(key, rows->key_words), step->weight, !step->sample->weight) /
        rows->entry_size;
    uint64_t *counters = (uint64_t *)(mp_sums_of(rows, row) + 1);
    for (size_t i = 0; i < report->options.field_count;
         counters += report->options.fields[i++]->count)
        if (report->options.fields[i]->add)
            report->options.fields[i]->add(step, counters);
    if (report->working_sets && report->grouping->context.inferred.working_set)
        *counters +=
            (uint64_t)(log2((double)report->grouping->context.inferred.working_set) * LOG_SCALE);
    mp_details_add(report, row, step);
}

/* Credits each distinct row along the call chain, the sample's own included. */
static void add_to_callers(struct mp_report *report, const struct mp_step *step)
{
    struct mp_table *rows = &report->grouping->rows;
    struct mp_step caller = *step;
    struct mp_sample *sample = &caller.record.sample;
    struct mp_chain_walk walk = mp_chain_walk_of(report->resolver, step);
    size_t credited[MAX_CHILDREN], count = 0;
    caller.sample = sample;
    do {
        uint64_t key[MP_MAX_KEY_WORDS];
        make_key(report, &caller, key);
        size_t row = mp_table_index(rows, mp_table_get(rows, key)), known = 0;
        while (known < count && credited[known] != row)
            known++;
        if (known == count)
            ((uint64_t *)(mp_sums_of(rows, credited[count++] = row) +
                          1))[report->grouping->children_at - 1] += step->weight;
    } while (count < MAX_CHILDREN && mp_chain_next(&walk, &sample->ip));
}

static void add_item(struct mp_report *report, const struct mp_step *step)
{
    struct mp_grouping *grouping = report->grouping;
    const struct mp_report_options *options = &report->options;
    struct mp_group_total *total =
        &report->groups[report->summary.recording->roles.at[step->sample->event].group];

    total->samples++;
    total->weight += step->weight;
    total->latency += step->sample->weight;
    if (!grouping->counter_count && !options->percentiles && !options->call_graphs &&
        !options->hierarchy) {
        uint64_t *item = mp_batch_queue_next(&grouping->queue);
        make_key(report, step, item);
        item[grouping->key_words] = step->weight - (step->weight == 1 && !step->sample->weight);
        return;
    }
    uint64_t key[MP_MAX_KEY_WORDS];
    make_key(report, step, key);
    add_with_counters(report, step, key);
    for (size_t depth = options->key_count; options->hierarchy && depth-- > 1;) {
        mp_cut_key(report, key, depth);
        add_with_counters(report, step, key);
    }
    if (grouping->children_at)
        add_to_callers(report, step);
}

/* With a branch key, the report counts each branch of a sample once, instead of the sample. */
static void add_branches(struct mp_report *report, struct mp_step *step)
{
    uint64_t weight = step->weight;
    step->weight = 1;
    step->branch = (struct mp_branch){0};
    for (struct mp_cursor branches = step->sample->branches; mp_left(&branches);) {
        report->grouping->context.next_branch = step->branch; /* they are stored newest first */
        step->branch = mp_branch_parse(&branches);
        if (step->branch.from || step->branch.to)
            add_item(report, step);
    }
    step->weight = weight;
}

static struct mp_error *prepare(const struct mp_query *query, struct mp_levels *levels,
                                const struct mp_report_options *options, struct mp_report *report)
{
    const struct mp_recording *recording = query->resolver->recording;
    *report = (struct mp_report){query->resolver,
                                 {recording},
                                 *options,
                                 mp_zalloc(recording->groups.count, sizeof(*report->groups)),
                                 .grouping = mp_zalloc(1, sizeof(*report->grouping))};
    lay_out(report);
    report->grouping->queue = (struct mp_batch_queue){
        add_batch, &report->grouping->rows, (report->grouping->key_words + 1) * sizeof(uint64_t)};
    mp_details_init(report->grouping);
    MP_TRY(mp_key_context_init(&report->grouping->context, query->resolver, options->parent,
                               options->time_slice));
    for (size_t i = 0; i < options->key_count; i++) {
        const char *lack = mp_recording_lacks(recording, options->keys[i]->needs);
        if (lack && !options->most_rows)
            mp_warn(query->diagnostics, "%s says nothing here: the recording has no %s.",
                    options->keys[i]->name, lack);
        if (options->keys[i]->infers)
            mp_levels_infer(levels, query);
        report->grouping->context.branches |= options->keys[i]->needs == PERF_SAMPLE_BRANCH_STACK;
    }
    for (size_t i = 0; i < options->field_count; i++) {
        const char *lack = mp_recording_lacks(recording, options->fields[i]->needs);
        if (lack && !options->most_rows)
            mp_warn(query->diagnostics, "%s says nothing here: the recording has no %s.",
                    options->fields[i]->name, lack);
    }
    if ((options->call_graphs || report->grouping->children_at) &&
        mp_recording_lacks(recording, PERF_SAMPLE_CALLCHAIN))
        mp_warn(query->diagnostics, "the recording has no %s.",
                mp_recording_lacks(recording, PERF_SAMPLE_CALLCHAIN));
    return NULL;
}

struct mp_error *mp_report_build(const struct mp_query *query, struct mp_levels *levels,
                                 const struct mp_report_options *options, struct mp_report *reports,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++) {
        MP_TRY(prepare(query, levels, &options[i], &reports[i]));
        reports[i].grouping->context.shared_data = &reports[0].grouping->context.data;
    }
    MP_AUTO(mp_pass_deinit) struct mp_pass pass;
    mp_pass_init(&pass, query, MP_PASS_SUMMARY);
    for (struct mp_step *step; (step = mp_pass_next(&pass));) {
        if (!step->sample)
            continue;
        struct mp_inference inferred = levels->known
                                           ? mp_levels_lookup(levels, query->resolver, step)
                                           : (struct mp_inference){0};
        for (struct mp_report *report = reports; report < reports + count; report++) {
            report->grouping->context.inferred = inferred;
            if (report->grouping->context.branches)
                add_branches(report, step);
            else
                add_item(report, step);
        }
    }
    for (struct mp_report *report = reports; report < reports + count; report++) {
        report->summary = pass.summary;
        report->inferred = levels->known;
        mp_batch_queue_finish(&report->grouping->queue);
        mp_details_finish(report);
        mp_rank_rows(report);
    }
    return NULL;
}

void mp_report_deinit(struct mp_report *report)
{
    struct mp_grouping *grouping = report->grouping;
    if (!grouping)
        return;
    mp_key_context_deinit(&grouping->context);
    mp_details_deinit(grouping);
    mp_table_deinit(&grouping->rows);
    free(grouping->order);
    free(grouping);
    free(report->groups);
}

void mp_report_row(const struct mp_report *report, size_t index, struct mp_row *row)
{
    enum { LOOKAHEAD = 16 };
    const struct mp_grouping *grouping = report->grouping;
    const struct mp_table *rows = &grouping->rows;
    if (index + LOOKAHEAD < report->row_count)
        __builtin_prefetch(mp_table_at(rows, grouping->order[index + LOOKAHEAD]));
    const uint8_t *key = mp_table_at(rows, grouping->order[index]);
    const struct mp_sums *sums = mp_sums_of(rows, grouping->order[index]);
    uint16_t head[2];
    memcpy(head, key, sizeof(head));
    row->group = head[0];
    row->depth = head[1];
    for (size_t i = 0; i < row->depth; i++) {
        uint32_t text;
        if (report->options.keys[i]->name_value) {
            memcpy(&text, key + grouping->offsets[i], sizeof(text));
            row->values[i] = (uintptr_t)mp_key_value_text(&grouping->context, text);
        } else {
            memcpy(&row->values[i], key + grouping->offsets[i], sizeof(uint64_t));
            row->values[i] *= report->options.keys[i]->summed ? sums->samples : 1;
        }
    }
    row->samples = sums->samples;
    row->weight = sums->weight;
    row->latency =
        report->summary.recording->measure == MP_MEASURE_LATENCY && !grouping->context.branches
            ? sums->weight - sums->unweighed
            : 0;
    row->share = (double)sums->weight / (double)report->groups[row->group].weight;
    row->counters = (const uint64_t *)(sums + 1);
    uint64_t logs = report->working_sets ? row->counters[grouping->counter_count - 1] : 0;
    row->working_set = logs ? (uint64_t)(exp2((double)logs / LOG_SCALE / sums->samples) + 0.5) : 0;
    const struct mp_detail *detail =
        mp_table_find(&grouping->details, MP_KEY(grouping->order[index]));
    row->spread = detail && report->options.percentiles && row->latency ? &detail->spread : NULL;
    row->chains = detail ? detail->chains : NULL;
    row->chain_count = detail ? detail->chain_count : 0;
}

#include "analysis/report.h"

/* An entry is the group, a word for each key, and then these. */
struct sums {
    uint64_t samples, weight, latency;
};

struct mp_ranked {
    uint64_t weight;
    uint32_t group, index;
};

static struct sums *sums_of(const struct mp_table *table, uint64_t *entry)
{
    return (struct sums *)(entry + table->key_words);
}

static void add_sample(struct mp_report *report, struct mp_lens *lens, const struct mp_step *step)
{
    uint64_t key[1 + MP_MAX_KEYS];
    key[0] = report->profile->uses.at[step->sample->event].group;
    mp_lens_focus(lens, step);
    for (size_t i = 0; i < report->options.key_count; i++)
        key[1 + i] = mp_lens_value(lens, report->options.keys[i]);
    struct sums *sums = sums_of(&report->table, mp_table_get(&report->table, key));
    struct mp_group_total *total = &report->groups[key[0]];
    sums->samples++;
    sums->weight += step->weight;
    sums->latency += step->sample->weight;
    total->samples++;
    total->weight += step->weight;
    total->latency += step->sample->weight;
}

static int by_rank(const void *left, const void *right)
{
    const struct mp_ranked *a = left, *b = right;
    if (a->group != b->group)
        return MP_COMPARE(a->group, b->group);
    return a->weight != b->weight ? MP_COMPARE(b->weight, a->weight)
                                  : MP_COMPARE(a->index, b->index);
}

static void rank_rows(struct mp_report *report)
{
    report->order = mp_zalloc(report->table.count, sizeof(*report->order));
    for (size_t i = 0; i < report->table.count; i++) {
        uint64_t *entry = mp_table_at(&report->table, i),
                 weight = sums_of(&report->table, entry)->weight;
        if ((double)weight >= report->options.least_share * (double)report->groups[entry[0]].weight)
            report->order[report->row_count++] =
                (struct mp_ranked){weight, (uint32_t)entry[0], (uint32_t)i};
    }
    qsort(report->order, report->row_count, sizeof(*report->order), by_rank);
}

struct mp_error *mp_report_build(struct mp_profile *profile,
                                 const struct mp_report_options *options, struct mp_report *report)
{
    uint32_t words = 1 + (uint32_t)options->key_count;
    *report = (struct mp_report){profile, *options,
                                 mp_zalloc(profile->groups.count, sizeof(*report->groups)),
                                 .table = {words, words * 8 + (uint32_t)sizeof(struct sums)}};
    for (size_t i = 0; i < options->key_count; i++) {
        const char *lack = mp_key_lacks(options->keys[i], profile);
        if (lack)
            mp_reader_warn(&profile->reader, "%s says nothing here: the recording has no %s.",
                           options->keys[i]->name, lack);
    }
    struct mp_lens lens;
    struct mp_step step;
    mp_lens_init(&lens, profile);
    for (mp_profile_begin(profile, &step); mp_profile_next(profile, &step);)
        if (step.sample)
            add_sample(report, &lens, &step);
    mp_lens_deinit(&lens);
    rank_rows(report);
    return NULL;
}

void mp_report_deinit(struct mp_report *report)
{
    mp_table_deinit(&report->table);
    free(report->order);
    free(report->groups);
}

struct mp_row mp_report_row(const struct mp_report *report, size_t index)
{
    uint64_t *entry = mp_table_at(&report->table, report->order[index].index);
    const struct sums *sums = sums_of(&report->table, entry);
    return (struct mp_row){
        (uint32_t)entry[0], entry + 1,
        sums->samples,      sums->weight,
        sums->latency,      (double)sums->weight / (double)report->groups[entry[0]].weight};
}

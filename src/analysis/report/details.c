#include "analysis/report/details.h"

enum { CHAINS_PER_ROW = 8 };

/* How often a row had one latency, or how much weight it had on one call chain. */
struct tally {
    uint64_t row, value, count;
};

void mp_details_init(struct mp_grouping *grouping)
{
    grouping->latencies = grouping->paths = MP_TABLE(struct tally, 2);
    grouping->frames = MP_CHAIN_TREE;
    grouping->details = MP_TABLE(struct mp_detail, 1);
}

void mp_details_deinit(struct mp_grouping *grouping)
{
    mp_table_deinit(&grouping->latencies);
    mp_table_deinit(&grouping->paths);
    mp_table_deinit(&grouping->frames);
    mp_table_deinit(&grouping->details);
    mp_arena_deinit(&grouping->arena);
}

void mp_details_add(struct mp_report *report, size_t row, const struct mp_step *step)
{
    struct mp_grouping *grouping = report->grouping;
    if (report->options.percentiles && report->summary.recording->measure == MP_MEASURE_LATENCY)
        ((struct tally *)mp_table_get(&grouping->latencies, MP_KEY(row, step->sample->weight)))
            ->count++;
    uint64_t path =
        report->options.call_graphs ? mp_chain_path(&grouping->frames, report->resolver, step) : 0;
    if (path)
        ((struct tally *)mp_table_get(&grouping->paths, MP_KEY(row, path)))->count += step->weight;
}

static int by_row_and_value(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->row != b->row ? MP_COMPARE(a->row, b->row) : MP_COMPARE(a->value, b->value);
}

static int by_row_and_count(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->row == b->row && a->count != b->count ? MP_COMPARE(b->count, a->count)
                                                    : by_row_and_value(a, b);
}

static void find_spreads(struct mp_grouping *grouping)
{
    uint64_t seen = 0, row = UINT64_MAX;
    mp_table_sort(&grouping->latencies, by_row_and_value);
    mp_table_each (struct tally, tally, &grouping->latencies) {
        struct mp_spread *spread =
            &((struct mp_detail *)mp_table_get(&grouping->details, &tally->row))->spread;
        uint64_t samples = mp_sums_of(&grouping->rows, tally->row)->samples,
                 before = tally->row == row ? seen : 0;
        row = tally->row;
        seen = before + tally->count;
        spread->p50 = before * 100 < samples * 50 ? tally->value : spread->p50;
        spread->p90 = before * 100 < samples * 90 ? tally->value : spread->p90;
        spread->p99 = before * 100 < samples * 99 ? tally->value : spread->p99;
        spread
            ->histogram[MP_MIN(63 - __builtin_clzll(tally->value | 1), MP_HISTOGRAM_BUCKETS - 1)] +=
            tally->count;
    }
}

static void find_chains(struct mp_report *report)
{
    struct mp_grouping *grouping = report->grouping;
    mp_table_sort(&grouping->paths, by_row_and_count);
    mp_table_each (struct tally, tally, &grouping->paths) {
        struct mp_detail *detail = mp_table_get(&grouping->details, &tally->row);
        if (!detail->chains)
            detail->chains =
                mp_arena_alloc(&grouping->arena, CHAINS_PER_ROW * sizeof(*detail->chains));
        if (detail->chain_count == CHAINS_PER_ROW)
            continue;
        size_t depth;
        const char **functions =
            mp_chain_functions(&grouping->frames, (uint32_t)tally->value, &grouping->arena, &depth);
        uint16_t group;
        memcpy(&group, mp_table_at(&grouping->rows, tally->row), sizeof(group));
        detail->chains[detail->chain_count++] = (struct mp_chain){
            (double)tally->count / (double)report->groups[group].weight, depth, functions};
    }
}

void mp_details_finish(struct mp_report *report)
{
    find_spreads(report->grouping);
    find_chains(report);
}

#include "analysis/report/rank.h"

#include "base/radix_sort.h"

/* Reads a row's event group (`which` is 0) or its depth (1) from the start of its key. */
static uint16_t head_of(const struct mp_table *rows, size_t row, size_t which)
{
    uint16_t head[2];
    memcpy(head, mp_table_at(rows, row), sizeof(head));
    return head[which];
}

static uint64_t weight_of(const struct mp_grouping *grouping, size_t row)
{
    const struct mp_sums *sums = mp_sums_of(&grouping->rows, row);
    return grouping->children_at && !grouping->context.branches
               ? MP_MAX(((const uint64_t *)(sums + 1))[grouping->children_at - 1], sums->weight)
               : sums->weight;
}

static uint64_t rank_of(const struct mp_report *report, size_t row)
{
    const struct mp_report_options *options = &report->options;
    const struct mp_sums *sums = mp_sums_of(&report->grouping->rows, row);
    const uint64_t *counter = (const uint64_t *)(sums + 1);
    if (!options->order)
        return weight_of(report->grouping, row);
    if (!options->order->count)
        return options->order->kind == MP_ROW_SAMPLES ? sums->samples : sums->weight;
    for (size_t i = 0; options->fields[i] != options->order; i++)
        counter += options->fields[i]->count;
    return *counter;
}

/* Sorts the highest rank first. If ranks are `wide`, a second round sorts by their upper half. */
static void sort_by_rank(const struct mp_report *report, uint64_t **items, size_t count, bool wide)
{
    mp_radix_sort(items, count);
    for (size_t i = 0; wide && i < count; i++)
        (*items)[i] =
            mp_sort_entry((uint32_t)(~rank_of(report, (uint32_t)(*items)[i]) >> 32), (*items)[i]);
    if (wide)
        mp_radix_sort(items, count);
}

/* Links each row of a hierarchy to its parent, and lists them depth first. Gives their number. */
static size_t nest(struct mp_report *report, const uint64_t *items, size_t count, uint32_t *order)
{
    const struct mp_table *rows = &report->grouping->rows;
    /* Both are indexed by row plus one. child[0] is the first row of the top level. */
    MP_AUTOFREE uint32_t *child = mp_zalloc(rows->count + 1, sizeof(*child));
    MP_AUTOFREE uint32_t *next = mp_zalloc(rows->count + 1, sizeof(*next));
    for (size_t i = count; i-- > 0;) {
        uint32_t row = (uint32_t)items[i];
        uint64_t key[MP_MAX_KEY_WORDS];
        size_t depth = head_of(rows, row, 1);
        memcpy(key, mp_table_at(rows, row), (size_t)rows->key_words * 8);
        mp_cut_key(report, key, depth - 1);
        const void *holder = depth > 1 ? mp_table_find(rows, key) : NULL;
        size_t parent = holder ? mp_table_index(rows, holder) + 1 : 0;
        next[row + 1] = child[parent];
        child[parent] = row + 1;
    }
    uint32_t stack[MP_MAX_KEYS + 1] = {child[0]};
    size_t listed = 0;
    for (size_t depth = 0; depth || stack[0];) {
        uint32_t row = stack[depth];
        if (!row) {
            depth--;
            continue;
        }
        order[listed++] = row - 1;
        stack[depth] = next[row];
        stack[++depth] = child[row];
    }
    return listed;
}

void mp_rank_rows(struct mp_report *report)
{
    struct mp_grouping *grouping = report->grouping;
    const struct mp_report_options *options = &report->options;
    struct mp_table *rows = &grouping->rows;
    const size_t group_count = report->summary.recording->groups.count;
    if (!options->hierarchy)
        mp_table_seal(rows);
    MP_AUTOFREE uint64_t *items = mp_resize(NULL, rows->count, sizeof(*items));
    MP_AUTOFREE uint16_t *groups = mp_resize(NULL, rows->count, sizeof(*groups));
    MP_AUTOFREE size_t *starts = mp_zalloc(group_count + 1, sizeof(*starts));
    size_t count = 0;
    bool wide = false;
    for (size_t row = 0; row < rows->count; row++) {
        uint64_t weight = weight_of(grouping, row),
                 rank = options->order ? rank_of(report, row) : weight;
        groups[row] = head_of(rows, row, 0);
        wide |= rank > UINT32_MAX;
        if ((double)weight >= options->least_share * (double)report->groups[groups[row]].weight) {
            items[count++] = mp_sort_entry((uint32_t)~rank, row);
            starts[groups[row] + 1]++;
        }
    }
    sort_by_rank(report, &items, count, wide);
    MP_AUTOFREE uint32_t *nested = options->hierarchy ? mp_zalloc(count, sizeof(*nested)) : NULL;
    if (nested)
        count = nest(report, items, count, nested);
    for (size_t group = 0; group < group_count; group++)
        starts[group + 1] =
            starts[group] + (options->most_rows ? MP_MIN(starts[group + 1], options->most_rows)
                                                : starts[group + 1]);
    report->row_count = starts[group_count];
    grouping->order = mp_zalloc(report->row_count, sizeof(*grouping->order));
    MP_AUTOFREE size_t *taken = mp_zalloc(group_count, sizeof(*taken));
    for (size_t i = 0; i < count; i++) {
        uint32_t row = nested ? nested[i] : (uint32_t)items[i];
        size_t at = starts[groups[row]] + taken[groups[row]]++;
        if (at < starts[groups[row] + 1])
            grouping->order[at] = row;
    }
}

/* A report's private state: a table of rows. Its keys are packed, since there may be millions. */
#pragma once

#include "analysis/report/report.h"
#include "base/batch_queue.h"
#include "profile/call_chain.h"

enum { MP_MAX_KEY_WORDS = MP_MAX_KEYS + 1 };

/* An entry of the table is the packed key, then these sums, then the fields' counters. */
struct mp_sums {
    uint64_t weight;
    uint32_t samples, unweighed; /* `unweighed` samples had no latency, and weigh 1 each */
};

struct mp_grouping {
    struct mp_key_context context;
    /* A second thread fills `rows`. The padding keeps it off the lines that the first writes. */
    char before[128];
    struct mp_table rows;
    char after[128];
    uint32_t key_words;

    /* The byte offset of each value in a key. The event group and the depth take bytes 0 to 3. */
    uint16_t offsets[MP_MAX_KEYS];
    size_t counter_count, children_at; /* `children_at` is a counter's index plus one, or 0 */

    /* Each item is a key and a weight, which is 0 for a sample without a latency. */
    struct mp_batch_queue queue;

    uint32_t *order;
    struct mp_table latencies, frames, paths, details;
    struct mp_arena arena;
};

static inline struct mp_sums *mp_sums_of(const struct mp_table *rows, size_t index)
{
    return (struct mp_sums *)((uint64_t *)mp_table_at(rows, index) + rows->key_words);
}

/* Turns a row's key into that of its ancestor at `depth` in a hierarchy. */
static inline void mp_cut_key(const struct mp_report *report, uint64_t *key, size_t depth)
{
    const struct mp_grouping *grouping = report->grouping;
    memcpy((uint16_t *)key + 1, &(uint16_t){(uint16_t)depth}, sizeof(uint16_t));
    memset((uint8_t *)key + grouping->offsets[depth], 0,
           (size_t)grouping->rows.key_words * 8 - grouping->offsets[depth]);
}

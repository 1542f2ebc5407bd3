/* The inside of a report: a table whose keys are packed, since it may have millions of rows. */
#pragma once

#include "analysis/report/report.h"
#include "base/batch_queue.h"
#include "profile/call_chain.h"

enum { MP_MAX_KEY_WORDS = MP_MAX_KEYS + 1 };

/* An entry is the packed key, these, and then the counters. */
struct mp_sums {
    uint64_t weight;
    uint32_t samples, unweighed; /* the latter had no latency, and weigh 1 */
};

struct mp_grouping {
    struct mp_key_context context;
    /* A second thread fills it, so it shares no line with what the first one writes. */
    char before[128];
    struct mp_table rows;
    char after[128];
    uint32_t key_words;

    /* Where each value lies in a key, in bytes. The event and the depth take the first four. */
    uint16_t offsets[MP_MAX_KEYS];
    size_t counter_count, children_at; /* the latter plus one, or 0 */

    struct mp_batch_queue
        queue; /* of a key and a weight, which is 0 for a sample without a latency */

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

/* What only some reports keep for a row: the spread of its latencies, and its call chains. */
#pragma once

#include "analysis/report/grouping.h"

struct mp_detail {
    uint64_t row;
    struct mp_spread spread;
    struct mp_chain *chains;
    size_t chain_count;
};

void mp_details_init(struct mp_grouping *grouping);
void mp_details_add(struct mp_report *report, size_t row, const struct mp_step *step);
void mp_details_finish(struct mp_report *report);
void mp_details_deinit(struct mp_grouping *grouping);

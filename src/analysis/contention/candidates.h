/* The first pass: a few words for each sampled line, to choose the lines that are examined. */
#pragma once

#include "analysis/contention/contention.h"

struct mp_line {
    uint64_t location, weight;
    uint32_t tid, cpu;  /* of its first sample */
    uint32_t candidate; /* an index plus one, or 0 */
    uint32_t flags;
    uint32_t charges, transfers; /* these stop at their greatest value */
};

struct mp_candidates {
    struct mp_summary summary;
    uint64_t line_size;
    bool with_probes;
    struct mp_table lines;
    size_t count;
    uint64_t shared_lines;    /* that several threads used, and one wrote */
    uint64_t transfer_weight; /* of all samples that the hardware saw take a line from a core */
    /* Lines with such samples that were not chosen, and the charges for their stores. */
    uint64_t passed_over, store_charges;
    uint64_t concurrent_samples, other_samples, unresolved_weight; /* see struct mp_contention */
};

/*
 * Probes watch single lines, so they are left out if `line_size` is not the recording's. With
 * `every_transfer`, all lines on which the hardware saw a transfer are chosen, however many.
 */
struct mp_candidates mp_choose_candidates(const struct mp_query *query, uint64_t line_size,
                                          bool every_transfer);
void mp_candidates_deinit(struct mp_candidates *candidates);

/* The index plus one of the candidate that holds a location, or 0. */
static inline uint32_t mp_candidate_at(const struct mp_candidates *candidates, uint64_t location)
{
    const struct mp_line *line =
        mp_table_find_word(&candidates->lines, location & -candidates->line_size);
    return line ? line->candidate : 0;
}

static inline bool mp_is_listed(const struct mp_totals *totals, double cost, uint64_t transfers,
                                double total)
{
    uint64_t all = totals->local_hitm + totals->remote_hitm + totals->peer;
    return cost >= MP_LISTED_COST * total ||
           (transfers && (double)transfers >= MP_LISTED_TRANSFERS * (double)all);
}

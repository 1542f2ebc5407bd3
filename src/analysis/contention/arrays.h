/*
 * Arrays so large that two samples seldom fall on one line. If the threads are in the same lines,
 * and each keeps to its own bytes of every element, they share those lines falsely.
 */
#pragma once

#include "analysis/contention/access_sources.h"
#include "analysis/contention/families.h"

struct mp_array {
    uint64_t span, stride;
    struct mp_interval mingling; /* how often a line's neighbour is a rival's, against chance */
    struct mp_interval false_fraction;
    struct mp_case elements; /* all of them laid over each other; it owns its sums */
};

/* NULL unless the lines are such an array. `family` is theirs, as an index. */
struct mp_array *mp_array_find(const struct mp_evidence *evidence,
                               const struct mp_families *families, size_t family,
                               struct mp_lines lines);
void mp_array_destroy(struct mp_array *array);

/* Gives the sources of the lines' samples to the array's elements. */
void mp_array_take_sources(struct mp_array *array, struct mp_lines lines,
                           struct mp_sources *sources);

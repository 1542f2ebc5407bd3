/* Judges each family of lines, and divides it into bugs: lines that have one verdict. */
#pragma once

#include "analysis/contention/arrays.h"

struct mp_bug {
    struct mp_lines lines;  /* the first is the one to show */
    struct mp_array *array; /* or NULL */
    enum mp_verdict verdict;
    double weight, cost; /* in the recording's measure */
    struct mp_interval transfer_fraction, false_fraction;
    struct mp_gain gain;
};

struct mp_bugs {
    MP_VEC(struct mp_bug) list;
    struct mp_case **members;
    size_t member_count;
};

struct mp_bugs mp_find_bugs(const struct mp_evidence *evidence, const struct mp_families *families);
void mp_bugs_deinit(struct mp_bugs *bugs);

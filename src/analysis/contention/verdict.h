/* Whether the sharing on some contended lines is false or true. */
#pragma once

#include "analysis/contention/families.h"

struct mp_sharing {
    struct mp_interval false_fraction; /* the part of the cost that is false */
    double exclusion; /* the best evidence that some bytes are a core's own, in standard errors */
};

/* Sets the verdict of each sum on the lines. */
struct mp_sharing mp_judge_sharing(const struct mp_evidence *evidence, struct mp_lines lines);

/* The same for the elements of an array, laid over each other in one case `stride` bytes wide. */
struct mp_interval mp_judge_elements(const struct mp_evidence *evidence, struct mp_case *elements,
                                     uint64_t stride);

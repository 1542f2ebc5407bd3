/* Whether the sharing on some contended lines is false or true. */
#pragma once

#include "analysis/contention/families.h"

/* Sets the verdict of each sum on the lines, and gives the part of their cost that is false. */
struct mp_interval mp_judge_sharing(const struct mp_evidence *evidence, struct mp_lines lines);

/* The same for the elements of an array, laid over each other in one case `stride` bytes wide. */
struct mp_interval mp_judge_elements(const struct mp_evidence *evidence, struct mp_case *elements,
                                     uint64_t stride);

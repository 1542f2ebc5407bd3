/*
 * The second pass: every sample on a candidate, by thread, instruction and bytes, and its pairs.
 */
#pragma once

#include "analysis/contention/access_sources.h"
#include "analysis/contention/candidates.h"

/* Fills an empty `evidence`. `sources` may be NULL. */
void mp_collect(struct mp_evidence *evidence, const struct mp_query *query,
                const struct mp_candidates *candidates, struct mp_sources *sources);

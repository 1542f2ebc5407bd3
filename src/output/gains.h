/* The words for measured gains, and for their absence. */
#pragma once

#include "analysis/contention/contention.h"
#include "output/numbers.h"

/* A sentence or two on what to do about a gain that is unknown, or NULL. */
const char *mp_gain_remedy(struct mp_gain gain, const struct mp_run *run);

struct mp_short_text mp_gain_range(struct mp_gain gain); /* 33 to 42% */

/* "fixing it saves 38% of CPU time (measured: 33 to 42%)", or "up to 80% of user CPU time". */
const char *mp_finding_headline(const struct mp_summary *summary, const struct mp_finding *finding,
                                struct mp_arena *arena);

/* What the headline's gain means, or why it has none; or NULL. */
const char *mp_gain_remark(const struct mp_summary *summary, const struct mp_finding *finding,
                           struct mp_arena *arena);

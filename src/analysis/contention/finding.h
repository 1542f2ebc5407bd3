/* Describes a bug for the user: its figures, its accesses and their names, and the advice. */
#pragma once

#include "analysis/contention/bugs.h"

/* `total` is the weight that shares are of. `sources` may be NULL. It reorders the bug's sums. */
struct mp_finding mp_describe_bug(const struct mp_evidence *evidence, const struct mp_bug *bug,
                                  double total, struct mp_sources *sources, struct mp_arena *arena);

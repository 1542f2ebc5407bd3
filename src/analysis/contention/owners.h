/* Which bug each sample of a trial belongs to. */
#pragma once

#include "analysis/contention/bugs.h"

struct mp_owner {
    uint32_t bug; /* an index; or the number of bugs, if the thread was at none of them */
    bool direct;  /* it was on the bug's lines or instructions, or stalled behind its stores */
};

/* One for each sample of each trial, in their order. The caller frees them. */
struct mp_owner *mp_find_owners(const struct mp_evidence *evidence, const struct mp_bugs *bugs);

/* Which bug each sample of a trial belongs to. */
#pragma once

#include "analysis/contention/bugs.h"

enum mp_tie {
    MP_ON_BUG,   /* on its lines or its instructions */
    MP_NEAR_BUG, /* on code that runs between those */
    MP_FOREIGN,  /* on data that is too large for a core's caches, or on another shared line */
    MP_TIES
};

struct mp_owner {
    uint32_t bug; /* an index; or the number of bugs, if the thread was at none of them */
    enum mp_tie tie;
};

/* One for each sample of each trial, in their order. The caller frees them. */
struct mp_owner *mp_find_owners(const struct mp_evidence *evidence, const struct mp_bugs *bugs);

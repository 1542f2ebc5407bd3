/* Where timer samples were probably served. No hardware said so: everything here is inferred. */
#pragma once

#include "analysis/contention/contention.h"

struct mp_levels {
    struct mp_table groups, hot, contended;
    MP_VEC(struct mp_footprint) uses;
    MP_VEC(struct mp_contended) patterns;
};

/* Takes three passes. From then on, the profile's steps have `inferred` filled in. */
void mp_levels_infer(struct mp_profile *profile);
void mp_levels_destroy(struct mp_levels *levels);

struct mp_inference mp_levels_lookup(struct mp_profile *profile, const struct mp_step *step);

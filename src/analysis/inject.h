/* Writes a recording again, with the samples of its hardware trace in the place of the packets. */
#pragma once

#include "profile/profile.h"

/* Fails if there is nothing to decode, or no way to write it. */
struct mp_error *mp_inject_check(const struct mp_profile *profile);

struct mp_error *mp_inject(struct mp_profile *profile, int fd, const char *name, bool pipe,
                           uint64_t *samples);

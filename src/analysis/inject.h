/* Writes a recording again, with the samples of its hardware trace in the place of the packets. */
#pragma once

#include "profile/pass.h"

/* Fails if there is nothing to decode, or no way to write it. */
struct mp_error *mp_inject_check(const struct mp_perf_file *file);

/* `name` is that of `fd`, for messages. Only decoded samples and trace losses are counted. */
struct mp_error *mp_inject(const struct mp_query *query, int fd, const char *name, bool pipe,
                           struct mp_summary *summary);

/* Makes a recording, from opening the events to finishing the file. */
#pragma once

#include "record/scribe.h"

struct mp_outcome {
    const char *engine;
    struct mp_tally tally;
    uint64_t bytes, wall;
    int status; /* the command's, as a shell would give it; 0 if we ended it */
};

struct mp_error *mp_record(const struct mp_record_options *options, struct mp_outcome *outcome);

/*
 * Opens the best engine that will, or the one that the options name. `plan` and `session` must be
 * zeroed, and need their deinit even on failure.
 */
struct mp_error *mp_open_engine(const struct mp_record_options *options,
                                const struct mp_target *target, struct mp_plan *plan,
                                struct mp_session *session);

/* Makes a recording, from opening the events to finishing the file. */
#pragma once

#include "record/engines/engine.h"
#include "record/pipeline.h"

struct mp_outcome {
    const char *engine;
    struct mp_tally tally;
    uint64_t bytes, wall;
    int status; /* the command's, as a shell would give it; 0 if we ended it */
};

struct mp_error *mp_record(const struct mp_record_options *options, struct mp_outcome *outcome);

/*
 * These plan an engine's events and, unless `target` is NULL, open them. `plan` and `session` must
 * be zeroed or in use, and need their deinit even on failure.
 */
struct mp_error *mp_try_engine(const struct mp_engine *engine,
                               const struct mp_record_options *options,
                               const struct mp_target *target, struct mp_plan *plan,
                               struct mp_session *session);
/* The best engine that opens, or the one that the options name. */
struct mp_error *mp_open_engine(const struct mp_record_options *options,
                                const struct mp_target *target, struct mp_plan *plan,
                                struct mp_session *session);

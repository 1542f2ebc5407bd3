/* Makes a recording: launches the command, opens an engine, and runs the pipeline until the end. */
#pragma once

#include "record/counts.h"
#include "record/engines/engine.h"
#include "record/options.h"

struct mp_outcome {
    const char *engine; /* its name, which is static */
    struct mp_record_counts counts;
    uint64_t bytes; /* the size of the file */
    int status;  /* the command's, as a shell would give it; 0 if we ended it or left it running */
    bool killed; /* the command died of a signal, and the user has been told */
};

/* While it runs, it handles the signals that would end the process. */
struct mp_error *mp_record(const struct mp_record_options *options, struct mp_outcome *outcome);

/* Makes a recording for any command that was given something to record, and says how it went. */
#pragma once

#include "cli/options/option.h"
#include "record/recorder.h"

/* Whether the arguments name something to record. */
bool mp_has_target(const struct mp_arguments *arguments, char **words);

/* `words` are the command to launch, if any. */
struct mp_error *mp_run_recorder(struct mp_arguments *arguments, char **words,
                                 struct mp_outcome *outcome);

/* If the recording that was just made has few samples, says why. */
void mp_explain_few_samples(const struct mp_record_options *options,
                            const struct mp_outcome *outcome);

/* Makes a recording for any command that was given something to record, and says how it went. */
#pragma once

#include "cli/options/option.h"

/* Whether the arguments name something to record. */
bool mp_has_target(const struct mp_arguments *arguments, char **words);

/* `words` are the command to launch, if any. `status` gets its exit status. */
struct mp_error *mp_run_recorder(struct mp_arguments *arguments, char **words, int *status);

/* Command lines as perf's users type them: "c2c record", "mem -t load report" and the like. */
#pragma once

#include "cli/options/option.h"

/* Rewrites "c2c record", "mem report" and the like as our own commands. */
struct mp_error *mp_translate_perf_style(struct mp_arguments *arguments, char ***argv);

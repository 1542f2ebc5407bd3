/* The environment that makes a launched command load the heap hook. */
#pragma once

#include "record/options.h"

/* Gives `environ` itself if there is to be no hook; else a copy that lives in the arena. */
char **mp_preload_environment(const struct mp_record_options *options, struct mp_arena *arena);

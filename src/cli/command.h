/* A command of memprof, and the statuses that it can exit with. */
#pragma once

#include "cli/options/option.h"

enum mp_exit { MP_EXIT_DONE, MP_EXIT_FAILED, MP_EXIT_USAGE, MP_EXIT_GATE };

struct mp_command {
    const char *name, *usage, *summary, *examples;
    const char *formats;                /* a phrase such as "text or json" */
    const struct mp_option *options[6]; /* up to a NULL */
    bool records; /* given a target, it records first; it takes the recording options too */
    /* `words` are those after the options, up to a NULL. */
    struct mp_error *(*run)(struct mp_arguments *arguments, char **words);
};

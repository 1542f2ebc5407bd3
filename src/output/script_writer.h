/*
 * How a format prints the samples of `memprof script`. The caller steps through the samples, and
 * passes them to the writer one at a time.
 */
#pragma once

#include "analysis/report/script.h"

#include <stdio.h>

struct mp_script_writer {
    /* Writes whatever precedes the rows. Returns the state that `row` and `end` take. */
    void *(*begin)(FILE *out, const struct mp_script *script);
    /* Writes the script's current sample. The row may stay in a buffer until `end`. */
    void (*row)(void *state, const struct mp_script *script);
    /* Writes whatever is still buffered, and frees the state. */
    void (*end)(void *state);
};

/* The JSON object that describes a recording, and what is missing from it. */
#pragma once

#include "output/json/encoder.h"
#include "profile/summary.h"

#include <stdio.h>

void mp_recording_write(struct mp_json *json, const char *key, const struct mp_summary *summary);

/* Opens a document, and writes "recording". The caller closes the outermost object. */
struct mp_json mp_summary_json(FILE *out, const struct mp_summary *summary);

/* Writes a weight as seconds, or null if the recording does not measure time. */
void mp_seconds_write(struct mp_json *json, const char *key, const struct mp_summary *summary,
                      uint64_t weight);

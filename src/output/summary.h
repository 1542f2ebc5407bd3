/* What every report opens with: the recording, and what is missing from it. */
#pragma once

#include "output/json.h"
#include "profile/profile.h"

enum { MP_JSON_SCHEMA = 1 };

void mp_summary_text(FILE *out, const struct mp_profile *profile);

/* Opens the outermost object, and writes "schema" and "recording". */
struct mp_json mp_summary_json(FILE *out, const struct mp_profile *profile);

void mp_recording_write(struct mp_json *json, const char *key, const struct mp_profile *profile);

uint64_t mp_profile_duration(const struct mp_profile *profile);
/* How many its threads kept busy on average; 0 if that is unknown, or there was one thread. */
double mp_busy_cpus(const struct mp_profile *profile);
/* The same if it is so few that they can seldom have run side by side, and 0 otherwise. */
double mp_few_busy_cpus(const struct mp_profile *profile);
/* Samples that may have been accesses, and have no address. */
uint64_t mp_unresolved(const struct mp_profile *profile);

/* What shares are shares of, such as "CPU time". */
const char *mp_measure_phrase(const struct mp_profile *profile);

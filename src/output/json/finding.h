/* One finding of a contention report as JSON. */
#pragma once

#include "analysis/contention/contention.h"
#include "output/json/encoder.h"

/* Includes the members that options add, such as nodes and call chains. */
void mp_finding_write_with_options(struct mp_json *json, const char *key,
                                   const struct mp_finding *finding,
                                   const struct mp_contention_options *options);

/* Leaves out the members that options add. */
void mp_finding_write(struct mp_json *json, const char *key, const struct mp_finding *finding);

/* Writes an interval and null, or else null and the reason why there is none. */
void mp_gain_write(struct mp_json *json, const char *key, const char *reason_key,
                   struct mp_gain gain);

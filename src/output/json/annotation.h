/* A function's instructions and their samples as JSON. */
#pragma once

#include "analysis/latency/annotate.h"

#include <stdio.h>

void mp_annotation_json(FILE *out, const struct mp_profile *profile,
                        const struct mp_annotation *annotation);

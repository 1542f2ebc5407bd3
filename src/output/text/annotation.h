/* A function's instructions as text, each with its samples and the data that it accessed. */
#pragma once

#include "analysis/latency/annotate.h"

#include <stdio.h>

void mp_annotation_text(FILE *out, const struct mp_profile *profile,
                        const struct mp_annotation *annotation);

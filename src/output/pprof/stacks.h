/* Call stacks in pprof's format: a gzipped profile.proto message. */
#pragma once

#include "analysis/report/stacks.h"

#include <stdio.h>

void mp_stacks_pprof(FILE *out, const struct mp_stacks *stacks);

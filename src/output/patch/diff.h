/* The changes of all findings as one unified diff. */
#pragma once

#include "analysis/contention/contention.h"

void mp_contention_patch(FILE *out, const struct mp_contention *contention);

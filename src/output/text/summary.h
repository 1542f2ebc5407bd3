/* The lines that open every text report: what was recorded, and what is missing from it. */
#pragma once

#include "profile/summary.h"

#include <stdio.h>

void mp_summary_text(FILE *out, const struct mp_summary *summary);

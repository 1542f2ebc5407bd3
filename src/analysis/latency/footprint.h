/* How much memory a stream covers, and how much of each element and line it uses. */
#pragma once

#include "analysis/latency/study.h"

/* Fills in those facts. It corrects steps that were unrolled, or that only seemed steady. */
void mp_find_footprint(struct mp_study *study);

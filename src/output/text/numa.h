/*
 * The NUMA report as text: the traffic between nodes, and the objects and threads with the most
 * remote accesses.
 */
#pragma once

#include "analysis/numa.h"

#include <stdio.h>

void mp_numa_text(FILE *out, const struct mp_profile *profile, const struct mp_numa *numa);

/* A machine's CPUs, caches and NUMA nodes as text. */
#pragma once

#include "topology/topology.h"

#include <stdio.h>

void mp_topology_text(FILE *out, const struct mp_topology *topology);

/* A machine's CPUs, caches and NUMA nodes as JSON. */
#pragma once

#include "output/json/encoder.h"
#include "topology/topology.h"

#include <stdio.h>

/* Writes the array "nodes" into the open object. */
void mp_topology_write_nodes(struct mp_json *json, const struct mp_topology *topology);

void mp_topology_json(FILE *out, const struct mp_topology *topology);

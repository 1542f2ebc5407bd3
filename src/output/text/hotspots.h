/* Latency hotspots as text. */
#pragma once

#include "analysis/latency/hotspots.h"

void mp_hotspots_print(FILE *out, const struct mp_hotspots *hotspots);

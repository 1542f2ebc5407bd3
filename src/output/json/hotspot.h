/* A latency hotspot as JSON. */
#pragma once

#include "analysis/latency/hotspots.h"
#include "output/json/encoder.h"

void mp_hotspot_write(struct mp_json *json, const char *key, const struct mp_summary *summary,
                      const struct mp_hotspot *hotspot);

/* The array "hotspots". */
void mp_hotspots_write(struct mp_json *json, const struct mp_hotspots *hotspots);

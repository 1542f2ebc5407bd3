/* What every format says of a latency hotspot. The arena owns the texts. */
#pragma once

#include "analysis/latency/hotspots.h"

/* Such as "1.9 s, 31%". */
const char *mp_hotspot_cost(const struct mp_summary *summary, const struct mp_hotspot *hotspot,
                            struct mp_arena *arena);

/* The best names that it has for its data and for its code. Never NULL. */
const char *mp_hotspot_data(const struct mp_hotspot *hotspot);
const char *mp_hotspot_code(const struct mp_hotspot *hotspot, struct mp_arena *arena);

/* Sentences: where the data and the loop are, how it is accessed, and what was measured. */
const char *mp_hotspot_description(const struct mp_hotspot *hotspot, struct mp_arena *arena);

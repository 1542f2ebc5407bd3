/* Says why a latency hotspot is slow, and what to change. The arena owns the texts. */
#pragma once

#include "analysis/latency/hotspots.h"

/* One or two sentences, of which the first starts in lower case. */
const char *mp_cause_text(const struct mp_hotspot *hotspot, struct mp_arena *arena);

const char *mp_remedy_text(const struct mp_hotspot *hotspot, enum mp_remedy remedy,
                           struct mp_arena *arena);

/* The cause and the likeliest remedy together. */
const char *mp_hotspot_advice(const struct mp_hotspot *hotspot, struct mp_arena *arena);

/* The stride that spreads its lines over all cache sets; 0 if it has no stride. */
uint64_t mp_padded_stride(const struct mp_hotspot *hotspot);

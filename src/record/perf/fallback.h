/*
 * Opens an event set with as much as this kernel and our limits allow. It falls back to fewer
 * features (negotiate.h), to fewer descriptors, and to smaller buffers.
 */
#pragma once

#include "record/perf/event_set.h"
#include "record/source.h"

/* Chooses the set's layout and sizes. What it gives up, it takes out of the plan with a remark. */
struct mp_error *mp_open_with_fallbacks(struct mp_event_set *set,
                                        const struct mp_record_options *options,
                                        struct mp_refusal *refusal);

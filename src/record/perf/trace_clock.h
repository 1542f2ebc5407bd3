/*
 * Relates three clocks: a trace keeps time by a hardware counter, the kernel's records by the
 * scheduler's clock, and the recorder by the monotonic one.
 */
#pragma once

#include "record/perf/event_set.h"

/* `clock` turns the counter into the records' time. `offset`, added to mp_now(), gives it too. */
struct mp_error *mp_find_trace_clock(const struct mp_event_set *set, struct mp_trace_clock *clock,
                                     uint64_t *offset);

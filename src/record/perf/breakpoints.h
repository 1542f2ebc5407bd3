/* The breakpoint back end that uses perf events. */
#pragma once

#include "record/probe/breakpoint.h"

extern const struct mp_breakpoint_ops mp_perf_breakpoints;

/* An event that counts the executions of an instruction while its group's leader is enabled. */
struct perf_event_attr mp_execution_counter_attr(uint64_t address);

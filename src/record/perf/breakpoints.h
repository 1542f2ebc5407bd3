/* The breakpoint back end that uses perf events. */
#pragma once

#include "record/probe/breakpoint.h"

extern const struct mp_breakpoint_ops mp_perf_breakpoints;

/* The sample source that uses perf events. */
#pragma once

#include "record/source.h"

extern const struct mp_sample_source_ops mp_perf_source;

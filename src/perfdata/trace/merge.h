/* Decodes all queues of a hardware trace, and merges their samples by time. */
#pragma once

#include "perfdata/trace/decoder.h"

struct mp_trace_merge {
    struct mp_decoding decoding;
    MP_VEC(struct mp_queue_cursor) cursors;
    MP_VEC(struct mp_queue_cursor *) heap; /* those that have not ended, the earliest on top */
    struct perf_branch_entry branch;       /* what the last sample's branch stack points to */
};

/* The merge must not move. A trace without a decoder yields no samples. */
void mp_trace_merge_init(struct mp_trace_merge *merge, const struct mp_traces *traces,
                         struct mp_code_source code);
void mp_trace_merge_deinit(struct mp_trace_merge *merge);

/* Gives the next sample if it is older than `limit`. A limit of UINT64_MAX admits every sample. */
bool mp_trace_merge_next(struct mp_trace_merge *merge, uint64_t limit, struct mp_record *record);

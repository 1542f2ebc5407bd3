/* Finds the packets of a recording, and sorts them into queues of chunks that never overlap. */
#pragma once

#include "perfdata/trace/trace.h"

/* `release` is called now and then, to give back the pages of the file that were read. */
struct mp_error *mp_traces_index(struct mp_traces *traces, const struct mp_cursor *streams,
                                 size_t stream_count, void (*release)(void *context),
                                 void *context);

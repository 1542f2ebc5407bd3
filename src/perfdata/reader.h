/* Goes through the records of an open file once, in time order, and decodes its hardware trace. */
#pragma once

#include "perfdata/file.h"
#include "perfdata/order.h"
#include "perfdata/trace/merge.h"

/* `show` is called now and then with the fraction of the file that was read. It may be NULL. */
struct mp_progress {
    void (*show)(void *context, double fraction);
    void *context;
};

struct mp_reader {
    const struct mp_perf_file *file;
    struct mp_diagnostics diagnostics; /* complete once the last record has been read */

    struct mp_order order;
    struct mp_trace_merge trace;
    const uint8_t *waiting; /* the next record of the file, while older samples are decoded */
    uint64_t waiting_time;
    struct mp_progress progress;
    size_t bytes_read;
};

/* The reader must not move. `code` is needed only to decode Intel PT. */
void mp_reader_init(struct mp_reader *reader, const struct mp_perf_file *file,
                    struct mp_code_source code, struct mp_progress progress);
void mp_reader_deinit(struct mp_reader *reader);

/* False at the end. What the record points to lives as long as the file does. */
bool mp_reader_next(struct mp_reader *reader, struct mp_record *record);

/* What is missing from the samples that were decoded so far. */
static inline struct mp_trace_losses mp_reader_trace_losses(const struct mp_reader *reader)
{
    return reader->trace.decoding.losses;
}

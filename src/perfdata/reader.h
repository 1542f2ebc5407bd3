/* Reads a perf.data file of any layout, as often as needed, in time order. */
#pragma once

#include "perfdata/header.h"
#include "perfdata/input.h"
#include "perfdata/order.h"
#include "perfdata/trace/trace.h"

struct mp_reader {
    const char *name;
    struct mp_header header;
    mp_texts warnings; /* complete once the records have been read to their end */

    /* If set, is told which part of a pass is done. */
    void (*progress)(double fraction);

    MP_VEC(struct mp_input) inputs;
    MP_VEC(struct mp_cursor) streams;
    struct mp_order order;
    struct mp_traces traces;
    const uint8_t *waiting; /* the next record of the file, while older samples are decoded */
    uint64_t waiting_time;
    size_t size, touched;
    bool cut;
};

/*
 * "-" is standard input. The reader must not move, and needs mp_reader_deinit() even on failure.
 */
struct mp_error *mp_reader_init(struct mp_reader *reader, const char *path,
                                const struct mp_itrace *itrace);
void mp_reader_deinit(struct mp_reader *reader);

void mp_reader_rewind(struct mp_reader *reader);
bool mp_reader_next(struct mp_reader *reader, struct mp_record *record);

/* Adds a warning, unless it was given before. */
void mp_reader_warn(struct mp_reader *reader, const char *format, ...) MP_PRINTF(2, 3);

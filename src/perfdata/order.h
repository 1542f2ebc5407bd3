/*
 * Puts records in time order. A file is a series of runs that are each in order already, so only
 * the head of each run is held, and memory does not grow with the number of records.
 */
#pragma once

#include "perfdata/record.h"

struct mp_run_head {
    uint64_t time, sequence;
    const uint8_t *at, *end;
};

/* Zero it, and fill in the first three members. */
struct mp_order {
    const struct mp_events *events;
    const struct mp_cursor *streams; /* several are merged */
    size_t stream_count;

    /* Set for a trace, whose notes are written when it arrives and may be later than a round. */
    bool ignores_rounds;

    size_t next_stream;
    struct mp_cursor unread;
    MP_VEC(struct mp_run_head) heap;
    uint64_t limit, newest, last_time, runs;
    bool scanned;
    size_t bytes_left_over; /* bytes at the ends of streams that made no whole record */

    /* Called now and then with the number of bytes read since the last call. */
    void (*progress)(void *context, size_t bytes);
    void *context;
    size_t touched;
};

/* The next whole record, or NULL. A record without a time stays after the one that precedes it. */
const uint8_t *mp_order_next(struct mp_order *order);
void mp_order_deinit(struct mp_order *order);

/* Takes a hardware trace from the AUX areas to the file, with notes on the accesses in it. */
#pragma once

#include "perfdata/trace/schedule.h"
#include "perfdata/writer.h"

struct mp_pipeline;

/* A zeroed tracer is empty and ready. */
struct mp_tracer {
    MP_VEC(struct mp_trace_piece) pieces;
    struct mp_schedule schedule;
    MP_VEC(uint64_t) newest; /* by buffer: the last timestamp, by which a snapshot's repeats show */
    bool snapshot_wanted, snapshot_taken;
};

void mp_tracer_deinit(struct mp_tracer *tracer);

/* Writes the records that tell a reader how to decode. */
struct mp_error *mp_tracer_begin(struct mp_pipeline *pipeline);

/* Copies the packets out. Then take the other records, which they may refer to; then write. */
void mp_tracer_collect(struct mp_pipeline *pipeline);
void mp_tracer_take_record(struct mp_pipeline *pipeline, const struct mp_record *record);
struct mp_error *mp_tracer_write(struct mp_pipeline *pipeline);

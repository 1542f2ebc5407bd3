/* Turns the kernel's records into the file's: completes each sample while its process lives. */
#pragma once

#include "perfdata/writer.h"
#include "record/perf/session.h"
#include "record/probe/scheduler.h"
#include "record/trace_writer.h"

struct mp_tally {
    uint64_t samples, lost, throttles, trace_bytes, truncations;
};

struct mp_pipeline {
    const struct mp_record_options *options;
    struct mp_session *session;
    struct mp_header header;
    struct mp_writer writer;
    struct mp_machine machine;
    struct mp_inspector inspector;
    struct mp_probe_scheduler scheduler;
    struct mp_blocks blocks;
    struct mp_tracer tracer;
    mp_bytes chain;
    struct mp_tally tally;

    MP_VEC(size_t) file_events; /* for each planned event */
    struct mp_table threads;    /* the target's */
    struct mp_table processes;  /* the target's, where whole CPUs are sampled for its sake */
    struct mp_table introduced; /* the threads that have a note */
    struct mp_table announced;  /* for each path, the binary whose build-id was written last */
    uint64_t thread_time;
    uint64_t burst_end; /* UINT64_MAX while it lasts */
    uint32_t own_pid;
    bool physical;
};

/* Writes the head of the file. The scribe must not move, and needs mp_pipeline_deinit() even on
 * failure. */
struct mp_error *mp_pipeline_init(struct mp_pipeline *pipeline,
                                  const struct mp_record_options *options,
                                  struct mp_session *session, int fd, const char *name, bool pipe);
void mp_pipeline_deinit(struct mp_pipeline *pipeline);

/* Tells it that the events start now. */
void mp_pipeline_start(struct mp_pipeline *pipeline, uint64_t now);

/* Takes the session's records up to `now`. */
struct mp_error *mp_pipeline_drain(struct mp_pipeline *pipeline, uint64_t now);

/* Completes `run` with what it knows, and finishes the file. */
struct mp_error *mp_pipeline_finish(struct mp_pipeline *pipeline, uint64_t now, struct mp_run *run);

bool mp_pipeline_is_alive(const struct mp_pipeline *pipeline, uint32_t tid);

/* Fills in a header for this machine and plan, with a file event for each event that samples. */
struct mp_error *mp_describe_recording(struct mp_pipeline *pipeline);

void mp_complete_timer_sample(struct mp_pipeline *pipeline, struct mp_sample *sample,
                              struct mp_view *view);
void mp_complete_hardware_sample(struct mp_pipeline *pipeline, struct mp_sample *sample);
/* Finds the heap block, and notes it and the thread in the file. */
void mp_complete_names(struct mp_pipeline *pipeline, struct mp_sample *sample);
/* Asks for the page's node, if the physical address does not tell it. */
void mp_complete_node(const struct mp_pipeline *pipeline, struct mp_sample *sample);
/* The sample's call chain then lies in `chain`. */
void mp_complete_call_chain(struct mp_pipeline *pipeline, struct mp_sample *sample,
                            mp_bytes *chain);

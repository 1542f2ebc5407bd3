/* A plan's events, open on a target, and their records in time order. */
#pragma once

#include "perfdata/record.h"
#include "record/perf/ring.h"
#include "record/plan.h"
#include "record/target/target.h"

enum mp_layout {
    MP_LAYOUT_INHERITED, /* an event per thread and CPU, which later threads inherit */
    MP_LAYOUT_CPUS,      /* an event per CPU, for whatever runs there */
    MP_LAYOUT_THREADS,   /* an event and a ring per thread */
};

struct mp_opened {
    int fd;
    uint32_t event, tid;
};

struct mp_ring_entry {
    uint64_t key; /* a CPU, or a thread */
    struct mp_ring ring;
    int fd;
};

struct mp_session {
    struct mp_plan *plan;
    const struct mp_target *target;
    enum mp_layout layout;
    size_t ring_pages, aux_pages;
    bool enabled, snapshots;
    struct mp_events events; /* parallel to the plan's */
    int poller;              /* an epoll descriptor, readable when a ring fills up */
    struct mp_trace_clock clock;
    uint64_t clock_offset; /* add it to mp_now() to get the time of the records */
    bool ring_refused;
    int refusal; /* the errno that made opening fail */

    MP_VEC(struct mp_opened) opened;
    struct mp_table rings, threads, owners;
    bool doubled; /* a thread may have both its own events and inherited ones */
    mp_bytes staged, spare;
};

/*
 * Opens the events, disabled. Steps down where the kernel refuses something, and notes that in the
 * plan. Needs mp_session_deinit() even on failure.
 */
struct mp_error *mp_session_init(struct mp_session *session, struct mp_plan *plan,
                                 const struct mp_target *target,
                                 const struct mp_record_options *options);
void mp_session_deinit(struct mp_session *session);

void mp_session_enable(struct mp_session *session, bool enable);
void mp_session_enable_role(struct mp_session *session, enum mp_role role, bool enable);

/* Tell it of each thread that starts or ends. */
void mp_session_follow(struct mp_session *session, uint32_t tid, bool alive);

/* Hands over the records up to `horizon`, with any put in `staged`. Later ones wait their turn. */
void mp_session_drain(struct mp_session *session, uint64_t horizon,
                      void (*take)(void *context, const uint8_t *bytes, struct mp_record *record),
                      void *context);

/* How many records the kernel dropped, if it counts them. */
uint64_t mp_session_lost(const struct mp_session *session);

/* For mp_session_init(): how the counter of a trace becomes time. */
struct mp_error *mp_session_find_clock(struct mp_session *session);

/* Which thread ran on which CPU, and when: a hardware trace does not say whose it is. */
#pragma once

#include "perfdata/record.h"

#define MP_NO_TASK UINT32_MAX

struct mp_who {
    uint32_t pid, tid;
};

/* A zeroed schedule is empty and ready. */
struct mp_schedule {
    MP_VEC(struct mp_turns) cpus;
    struct mp_table processes;
    bool forgets; /* it may drop old turns, and those before the one that was last asked about */
};

void mp_schedule_deinit(struct mp_schedule *schedule);

/* Apply the records other than samples, in time order for each CPU, before any lookup. */
void mp_schedule_apply(struct mp_schedule *schedule, const struct mp_record *record);

/* For a thread that ended so long ago that no packet will name it. */
void mp_schedule_forget_thread(struct mp_schedule *schedule, uint32_t tid);

/*
 * The thread that ran on a CPU at a time. `context` is the thread that the trace names, or 0.
 * `owner` is the thread that the buffer belongs to, or MP_NO_TASK. Look up each CPU in time order,
 * with its own `turn`, which starts at 0.
 */
struct mp_who mp_schedule_find(const struct mp_schedule *schedule, size_t *turn, uint32_t cpu,
                               uint64_t time, uint32_t context, uint32_t owner);

/* The same for a schedule that still grows, which keeps each CPU's `turn` itself. */
struct mp_who mp_schedule_who(struct mp_schedule *schedule, uint32_t cpu, uint64_t time,
                              uint32_t context, uint32_t owner);

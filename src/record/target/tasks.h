/* The threads and processes that belong to a target, as they start and end during a recording. */
#pragma once

#include "perfdata/record.h"
#include "record/target/target.h"

struct mp_tasks {
    const struct mp_target *target; /* borrowed */
    bool sees_other_processes;
    struct mp_table threads, processes; /* those that are alive */
    uint64_t ended_time;                /* the summed lifetimes of the threads that have ended */
};

/* `sees_other_processes` says that the sample source yields records of whatever runs on a CPU. */
void mp_tasks_init(struct mp_tasks *tasks, const struct mp_target *target,
                   bool sees_other_processes);
void mp_tasks_deinit(struct mp_tasks *tasks);

/* Adds the threads that the target has now, as if they started at `time`. */
void mp_tasks_start(struct mp_tasks *tasks, uint64_t time);

/* Follows the threads through a record that was admitted. */
void mp_tasks_apply(struct mp_tasks *tasks, const struct mp_record *record);
/* Does nothing unless the thread is alive. */
void mp_tasks_end_thread(struct mp_tasks *tasks, uint32_t tid, uint64_t time);
bool mp_tasks_is_alive(const struct mp_tasks *tasks, uint32_t tid);

/* Whether a record belongs in the recording. A process that the target forks becomes part of it. */
bool mp_tasks_admit(struct mp_tasks *tasks, const struct mp_record *record);

/* Ends every thread at `time`, and gives the sum of all threads' lifetimes. */
uint64_t mp_tasks_finish(struct mp_tasks *tasks, uint64_t time);

/* The CPU time that a target uses during a recording, as /proc tells it. */
#pragma once

#include "perfdata/notes.h"
#include "record/target/target.h"

#include <sys/resource.h>

struct mp_cpu_time {
    int64_t user, system; /* nanoseconds */
};

/* A child that a process had when we attached. It inherits no events, and so is not recorded. */
struct mp_earlier_child {
    uint32_t pid;
    struct mp_cpu_time at_start; /* with its descendants */
};

struct mp_target_times {
    const struct mp_target *target;     /* borrowed */
    struct mp_cpu_time at_start;        /* of the target, with its descendants */
    struct mp_cpu_time reaped_at_start; /* the part of that whose processes had been waited for */
    MP_VEC(struct mp_earlier_child) earlier_children;
};

/* Call it as the recording starts. The target was `attached` to, or else launched by us. */
void mp_target_times_init(struct mp_target_times *times, const struct mp_target *target,
                          bool attached);
void mp_target_times_deinit(struct mp_target_times *times);

/*
 * Sets the CPU times in `run`, and what it says of earlier children. `usage` is that of a launched
 * target that has ended, or NULL.
 */
void mp_target_times_finish(const struct mp_target_times *times, const struct rusage *usage,
                            struct mp_run *run);

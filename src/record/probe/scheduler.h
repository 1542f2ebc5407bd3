/* Decides which line to probe next, in which threads, and whether the budget allows it. */
#pragma once

#include "record/probe/prober.h"

struct mp_probe_scheduler {
    struct mp_machine *machine;
    struct mp_prober prober;
    uint64_t line_size;
    struct mp_table lines, threads, groups;
    MP_VEC(uint32_t) recent; /* the lines touched since the last look, as indexes */
    uint64_t round, last_time, samples, look_aheads, free_probes;
    int64_t budget; /* nanoseconds of probing left */
    size_t next_thread;
};

void mp_probe_scheduler_init(struct mp_probe_scheduler *scheduler, struct mp_blocks *blocks,
                             uint32_t line_size);
void mp_probe_scheduler_deinit(struct mp_probe_scheduler *scheduler);

/*
 * Shows it a finished sample. With the `view` of a timer sample, it also looks for the stores
 * behind a stall, and appends notes on them to `out`.
 */
void mp_probe_scheduler_sample(struct mp_probe_scheduler *scheduler, const struct mp_sample *sample,
                               struct mp_view *view, mp_bytes *out);
void mp_probe_scheduler_forget_thread(struct mp_probe_scheduler *scheduler, uint32_t tid);

/* Perhaps probes a line, and appends the note. Tells whether more is waiting to be probed. */
bool mp_probe_scheduler_step(struct mp_probe_scheduler *scheduler, uint64_t now, mp_bytes *out);

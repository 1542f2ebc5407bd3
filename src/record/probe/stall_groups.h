/*
 * A store that waits for its line is hardly ever sampled: its stall lands on a later instruction.
 * So this finds the stores that a stalled routine makes, and charges each of its stalled samples to
 * one of them in turn.
 */
#pragma once

#include "record/resolve/stopped_thread.h"

struct mp_stall_groups {
    struct mp_table groups;
    size_t limit;
    uint64_t look_aheads;
};

void mp_stall_groups_init(struct mp_stall_groups *stalls);
void mp_stall_groups_deinit(struct mp_stall_groups *stalls);

/*
 * Counts a stalled sample, and gives the address of the store to charge it to, or 0. `all_samples`
 * is how many the recording has had of any kind. Notes on new suspects are appended to `out`.
 */
uint64_t mp_stall_groups_add(struct mp_stall_groups *stalls, const struct mp_sample *sample,
                             const struct mp_stopped_thread *stopped, uint64_t all_samples,
                             mp_bytes *out);

/* Turns what libipt finds, instruction by instruction and event by event, into samples. */
#pragma once

#include "perfdata/trace/decoder.h"

#include <intel-pt.h>

/* Zero it, and fill in the first two members. */
struct mp_pt_samples {
    const struct mp_traces *traces;
    struct mp_queue_cursor *cursor;
    bool salvaging; /* the flow is lost, and the events come from the packets alone */

    MP_VEC(struct mp_traced) made;
    /* How many of `made` have been passed on. */
    size_t given;
    uint64_t from; /* a branch whose target is not known yet */
    uint64_t falls_to;
    uint32_t flags;
    uint64_t ticks, instructions, next_due;
    uint16_t ratio;
    bool in_transaction, aborting;
};

/* Moves the next wanted sample to the cursor. False if there is none. */
bool mp_pt_give(struct mp_pt_samples *samples);

void mp_pt_take_time(struct mp_pt_samples *samples, uint64_t ticks);
void mp_pt_take_instruction(struct mp_pt_samples *samples, const struct pt_insn *insn);
void mp_pt_take_event(struct mp_pt_samples *samples, const struct pt_event *event);

/* Whether an event means the same without the flow around it. */
bool mp_pt_stands_alone(const struct pt_event *event);

/* Tells that control has reached `ip`, which completes a pending branch. */
void mp_pt_arrive(struct mp_pt_samples *samples, uint64_t ip);
void mp_pt_forget_branch(struct mp_pt_samples *samples);
/* Tells that decoding was interrupted. Adds an error sample with the cause. */
void mp_pt_break_off(struct mp_pt_samples *samples, enum mp_trace_flags cause, uint64_t ip);

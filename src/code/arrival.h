/*
 * Steps back over the call, computed jump or return that has just brought a thread to where it
 * stopped. A stall on that instruction, or shortly before it, is sampled at its target.
 */
#pragma once

#include "code/stop.h"

struct mp_arrival {
    struct mp_insn insn; /* it is marked as writing no register, since `stop` precedes it */
    struct mp_routine routine;
    struct mp_stop stop;
    bool skidded; /* some instructions that access no data have run since */
};

/* Fails if the thread has done more since, or if the instruction cannot be told. */
bool mp_find_arrival(const struct mp_routine *routine, const struct mp_stop *stop,
                     struct mp_arrival *out);

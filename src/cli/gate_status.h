/* Turns the outcome of the CI gate into messages on standard error and an exit status. */
#pragma once

#include "analysis/gate.h"

/* `command_status` is the recorded command's exit status, or 0. Returns memprof's exit status. */
int mp_gate_tell(struct mp_gate *gate, const struct mp_contention *contention, int command_status);

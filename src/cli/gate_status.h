/* Turns the outcome of the CI gate into messages on standard error and an exit status. */
#pragma once

#include "analysis/gate.h"

/* `command_status` is that of the recorded command, or 0. Gives memprof's own. */
int mp_gate_tell(struct mp_gate *gate, const struct mp_contention *contention, int command_status);

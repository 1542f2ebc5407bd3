/*
 * Runs the library's work so that it cannot harm the host: under a guard, on a stack of its own,
 * and where no SIGBUS or SIGXFSZ of its making is fatal.
 */
#pragma once

#include "base/guard.h"

/* False if the work was abandoned or could not start. The guard's `failure` then says why. */
bool mp_run_sheltered(struct mp_guard *guard, void (*work)(void *), void *context);

/* The options of the CI gate. */
#pragma once

#include "cli/options/values.h"

/* Checks the gate's options against the others, and fills in their defaults. */
struct mp_error *mp_gate_prepare(struct mp_arguments *arguments);

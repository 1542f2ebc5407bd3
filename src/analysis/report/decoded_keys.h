/* The sort keys that decode something: a tracepoint's payload, or the code between two branches. */
#pragma once

#include "analysis/report/key_context.h"

uint64_t mp_trace_of(struct mp_key_context *context, const struct mp_step *step);
/* Names the function that a branch entered. Its IPC is known once all branches have been seen. */
uint64_t mp_ipc_of(struct mp_key_context *context, const struct mp_step *step);
void mp_print_ipc(struct mp_resolver *resolver, uint64_t function, struct mp_key_text *out);

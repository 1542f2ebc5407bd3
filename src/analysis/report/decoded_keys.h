/* The sort keys that decode something: a tracepoint's payload, or the code between two branches. */
#pragma once

#include "analysis/report/key_context.h"

/* The fields of a tracepoint sample, as a pointer to a text that the resolver owns. */
uint64_t mp_trace_of(struct mp_key_context *context, const struct mp_step *step);
/* The site of the function that a branch entered. Its IPC is known only after the last branch. */
uint64_t mp_ipc_of(struct mp_key_context *context, const struct mp_step *step);
void mp_print_ipc(struct mp_resolver *resolver, uint64_t function, struct mp_key_text *out);

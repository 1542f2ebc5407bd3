/* What the decoding of a hardware trace needs from a profile, and what it has to say to the user.
 */
#pragma once

#include "profile/profile.h"

/* For struct mp_itrace. The context is a machine. */
size_t mp_tracing_read_code(void *context, struct mp_who thread, uint64_t address, uint8_t *to,
                            size_t size);

/* Warns of a trace that is left alone, or whose threads are uncertain. */
void mp_tracing_check(struct mp_profile *profile);

/* What the trace has lost, in sentences; NULL if nothing. The caller frees it. */
char *mp_tracing_losses(const struct mp_trace_losses *losses);

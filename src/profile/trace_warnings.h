/* What the user should know about a hardware trace: how it is decoded, and what it has lost. */
#pragma once

#include "perfdata/file.h"

/* Warns of a trace that is not decoded, or whose samples may be given to the wrong threads. */
void mp_warn_of_trace(struct mp_diagnostics *diagnostics, const struct mp_perf_file *file);

/* What the trace has lost, in sentences; NULL if nothing. The caller frees it. */
char *mp_trace_losses_text(const struct mp_trace_losses *losses);

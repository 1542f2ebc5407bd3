/* Why the kernel refuses an event, and the remedy. */
#pragma once

#include "record/engines/engine.h"
#include "record/target/target.h"

/* The cause and the remedy. `mapping` is for a failure to map the buffer. */
struct mp_error *mp_refusal(const struct mp_plan *plan, const struct mp_target *target,
                            size_t event, int cause, bool mapping);

/* Whether a seccomp filter, as containers have, applies to us. */
bool mp_under_seccomp(void);
/* Whether we have CAP_PERFMON or CAP_SYS_ADMIN. */
bool mp_privileged(void);

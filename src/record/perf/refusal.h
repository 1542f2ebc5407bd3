/* Why the kernel refuses an event, and the remedy. */
#pragma once

#include "record/plan.h"
#include "record/target/target.h"

/* The cause and the remedy. `mapping` is for a failure to map the buffer. */
struct mp_error *mp_refusal(const struct mp_plan *plan, const struct mp_target *target,
                            size_t event, int cause, bool mapping);

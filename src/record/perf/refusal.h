/* Turns the errno with which the kernel refused a perf event into a cause and a remedy. */
#pragma once

#include "record/plan.h"
#include "record/target/target.h"

/* `event` is an index into the plan. `mapping` says that it was the buffer that was refused. */
struct mp_error *mp_explain_refusal(const struct mp_plan *plan, const struct mp_target *target,
                                    size_t event, int cause, bool mapping);

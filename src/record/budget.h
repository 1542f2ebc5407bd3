/* Time that some work may take: a part of the wall time, and an allowance that serves short runs.
 */
#pragma once

#include "base/memory.h"

/* In nanoseconds. Subtract from `left` what the work took. */
struct mp_budget {
    double share;
    int64_t allowance, left;
    uint64_t refilled_at;
};

static inline struct mp_budget mp_budget(double share, int64_t allowance)
{
    return (struct mp_budget){share, allowance, allowance};
}

static inline int64_t mp_budget_left(struct mp_budget *budget, uint64_t time)
{
    if (budget->refilled_at && time > budget->refilled_at) {
        const int64_t earned = (int64_t)((double)(time - budget->refilled_at) * budget->share);
        budget->left = MP_MIN(budget->left + earned, budget->allowance);
    }
    budget->refilled_at = MP_MAX(budget->refilled_at, time);
    return budget->left;
}

/* Finds the least that a plan must give up for the kernel to accept it. Addresses are never given
 * up. */
#pragma once

#include "record/plan.h"

/*
 * `attempt` opens the plan's events somewhere and closes them. It gives 0, or an errno and the
 * index of the event refused. So does this, for the first refusal that nothing could get past.
 */
int mp_negotiate(struct mp_plan *plan, int (*attempt)(void *context, size_t *event), void *context,
                 size_t *event);

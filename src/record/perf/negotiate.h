/*
 * Finds the least that a plan must give up for the kernel to accept it. Data addresses are never
 * given up.
 */
#pragma once

#include "record/plan.h"

/*
 * `attempt` opens the plan's events somewhere and closes them. It gives 0, or an errno and the
 * index of the event refused. This gives 0 and leaves the plan as it was accepted, with remarks on
 * what it lost. Or it gives the refusal that no concession got past, and leaves the plan unchanged.
 */
int mp_negotiate(struct mp_plan *plan, int (*attempt)(void *context, size_t *event), void *context,
                 size_t *event);

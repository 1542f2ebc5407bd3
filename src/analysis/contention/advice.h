/* What to change for one finding, and the layout of the struct at fault. */
#pragma once

#include "analysis/contention/contention.h"
#include "profile/data_name.h"

/* `data` is parallel to the finding's accesses. Fills in `object`, `advice`, `fixes` and `layout`.
 */
void mp_advise(struct mp_resolver *resolver, uint64_t line_size, struct mp_finding *finding,
               struct mp_data_name *data, struct mp_arena *arena);

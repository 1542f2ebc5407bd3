/* Times a cache line's way from one CPU to another and back. */
#pragma once

#include "topology/topology.h"

/* In nanoseconds, by enum mp_distance. 0 where no two CPUs are that far apart, or both were busy.
 */
struct mp_round_trips {
    uint64_t at[MP_DISTANCE_COUNT];
};

/* Uses the CPUs that this thread may run on. Takes two of them for 2 ms at most, for each distance.
 */
struct mp_round_trips mp_time_round_trips(const struct mp_topology *topology);

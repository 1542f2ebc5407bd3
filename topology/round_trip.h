/* Times a cache line's way from one CPU to another and back. */
#pragma once

#include "topology/topology.h"

/* In nanoseconds, by enum mp_distance. 0 if no CPUs are that far apart, or they were busy. */
struct mp_round_trips {
    uint64_t at[MP_DISTANCE_COUNT];
};

/* For each distance, takes two of this thread's allowed CPUs for 2 ms at most. */
struct mp_round_trips mp_time_round_trips(const struct mp_topology *topology);

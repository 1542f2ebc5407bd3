/* Estimates how much memory a loop goes over, from a few of the addresses that it accessed. */
#pragma once

#include "mem/working_set.h"

/* Each function reorders the addresses, of which there must be two or more. */

/* The bytes that a sweep passes: from the first address to the last, without unused gaps. */
uint64_t mp_swept_bytes(uint64_t *addresses, size_t count, uint64_t stride);

/* The bytes over which scattered accesses lie. Where they are uneven, it is for the typical one. */
uint64_t mp_scattered_bytes(uint64_t *addresses, size_t count);

/* The number of different `unit`s that there are to draw from, if repeats tell it; else 0. */
uint64_t mp_units_by_repeats(uint64_t *addresses, size_t count, uint64_t unit);

/* The largest number that divides the distance between any two. */
uint64_t mp_common_divisor(const uint64_t *addresses, size_t count);

/* How one thread's successive samples move through memory. */
struct mp_headway {
    double bytes_per_second; /* 0 unless most of them agree on it */
    double least_speed;      /* from how far apart they usually are, in either direction */
    bool one_pass;           /* they go through it only once */
};

struct mp_headway mp_headway_of(const struct mp_timed_access *accesses, size_t count);

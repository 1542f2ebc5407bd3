/* Estimates how much memory a series of sampled addresses was drawn from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_timed_access {
    uint64_t address, time, ip;
    uint64_t weight; /* the nanoseconds that it stands for */
};

/* The sightings given to all of these are one thread's, in time order. */

/* In bytes, or 0 if the evidence is thin. */
uint64_t mp_working_set(const struct mp_timed_access *sightings, size_t count, uint64_t line_size);

/* How many sightings come before other code takes over for good; `count` if none does. */
size_t mp_first_phase(const struct mp_timed_access *sightings, size_t count);

/*
 * A few stretches may draw many of the sightings while the rest are spread far and wide, so that no
 * one figure fits. If so, marks the sightings on them and gives the size of a stretch; else 0.
 */
uint64_t mp_split_hot(const struct mp_timed_access *sightings, size_t count, bool *hot);

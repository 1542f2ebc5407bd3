/* Estimates how much memory a series of sampled addresses was drawn from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_sighting {
    uint64_t address, time;
    uint64_t weight; /* the nanoseconds that it stands for */
};

/* In bytes, or 0 if the evidence is thin. The sightings are one thread's, in time order. */
uint64_t mp_working_set(const struct mp_sighting *sightings, size_t count, uint64_t line_size);

/*
 * Whether a few pages draw many of the sightings while the rest are spread far and wide, so that no
 * one figure fits. If so, marks those on the busy pages.
 */
bool mp_split_hot_pages(const struct mp_sighting *sightings, size_t count, bool *hot);

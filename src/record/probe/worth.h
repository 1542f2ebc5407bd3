/* Ranks what the probe modules remember, so that the cold entries go first when a table is full. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

/*
 * An entry's worth is the time of its last sample, put off by what it would take to learn it again.
 * So one that matters outlasts any number that were sampled once, but not for ever. `tested` says
 * that a probe, a burst or a look ahead was spent on it.
 */
static inline uint64_t mp_worth(uint64_t sampled_at, uint64_t samples, bool tested)
{
    return sampled_at + MP_MIN(samples, 64) * 100 * MP_MS + (tested ? 60 * MP_SECOND : 0);
}

/*
 * Follows one cache line from sample to sample. Two successive samples from different cores are a
 * switch, and a switch within one moment, with a write in it, is a pair.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mp_line_sample {
    uint64_t time;
    uint64_t running_since; /* its thread is known to have run from then on; 0 if nothing says no */
    uint64_t moment;        /* how close another sample must be */
    uint64_t weight;
    uint32_t tid, cpu;
    bool writes;
    bool tied; /* the sample before it, on any line, was another core's and within MP_TIE */
};

/* A zeroed one has seen nothing. */
struct mp_pair_counter {
    uint32_t samples, switches, pairs;
    uint32_t close_switches;   /* those within one moment, whether or not either sample wrote */
    uint32_t ties, tied_pairs; /* tied samples; those whose partner was on this line too */
    uint64_t first_pair, last_pair; /* their times */
    uint64_t first_time, weight;    /* of the first sample; of all */

    uint64_t time, run_start; /* of the last sample; of the first since the last switch */
    uint32_t tid, cpu, run_samples;
    bool wrote, after_turn, run_began_with_pair;
};

/*
 * For timer samples: whether they show more than turns can give. Either the line surely kept more
 * than one core busy, or tied samples were often both on it.
 */
bool mp_line_is_crowded(const struct mp_pair_counter *counter);

/* Adds the line's next sample, and tells whether it makes a pair with the one before it. */
bool mp_pair_counter_add(struct mp_pair_counter *counter, const struct mp_line_sample *sample);

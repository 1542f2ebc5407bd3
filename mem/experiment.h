/*
 * An experiment: two threads run together, and then each runs alone while all its rivals are
 * paused. What each of the two did in it is a trial. These structs are stored in files as 64-bit
 * words, and grow only at their end.
 */
#pragma once

#include "mem/constants.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A trial's samples fit a mask of 64 bits. */
enum { MP_TRIAL_SAMPLES = 64, MP_TRIAL_COUNTERS = 12 };

enum mp_experiment_outcome {
    MP_EXPERIMENT_RAN,
    MP_EXPERIMENT_FORBIDDEN, /* ptrace was refused, or a debugger holds a thread */
    MP_EXPERIMENT_NO_SIGNAL, /* a thread blocks every signal that could pause it */
    MP_EXPERIMENT_NO_MEANS,  /* the recorder lacked descriptors, locked memory or a thread */
    MP_EXPERIMENT_OUTCOMES
};

/* Its note is followed by those of its trials. */
struct mp_experiment {
    uint64_t length;  /* in nanoseconds, from the note's time on */
    uint64_t outcome; /* enum mp_experiment_outcome */
};

static inline uint64_t mp_busy_window(uint64_t period)
{
    return period > MP_BUSY_WINDOW / MP_BUSY_PERIODS
               ? (uint64_t)(MP_BUSY_PERIODS * (double)(uint32_t)period)
               : MP_BUSY_WINDOW;
}

/* No window follows the pauses: the scheduler may then keep both threads on one CPU for a while. */
enum mp_window { MP_BETWEEN_WINDOWS, MP_TOGETHER, MP_ALONE };

struct mp_trial_sample {
    uint64_t ip, addr; /* of the access to blame; `addr` is 0 if there is none or it is lost */
    uint64_t routine;
    uint64_t time;   /* what the thread ran since the last sample, less our interrupts and traps */
    uint64_t window; /* enum mp_window */
    uint64_t flags;  /* enum mp_access_flags */
};

/* The key of the counter that counts the calls of the user's function; of our own choice's. */
enum { MP_NAMED_PROGRESS = 1, MP_FOUND_PROGRESS = 2 };

/*
 * A value that advanced steadily through a trial, and so may count the thread's work. A step is its
 * change from one sample to the next, and belongs to the later one.
 */
struct mp_counter {
    uint64_t key;             /* the same in every trial */
    uint64_t covered;         /* a bit for each sample whose step is counted */
    uint64_t together, alone; /* the sums of those steps */
    uint64_t tick;            /* the unit that it advances by */

    /* The rest adds up this trial and the earlier ones. */
    uint64_t changed, steady; /* the trials in which it changed; those in which it was steady */
    uint64_t after_pause;     /* its first steps after the thread's own pauses */
    uint64_t usual;           /* as many of its usual steps */
};

struct mp_trial_head {
    uint64_t pid, tid;
    uint64_t window;       /* how many samples a thread that never stops gives while alone */
    uint64_t rival_absent; /* millionths of the time together for which we held up its rivals */
};

struct mp_trial {
    struct mp_trial_head head;
    size_t sample_count, counter_count;
    struct mp_trial_sample samples[MP_TRIAL_SAMPLES];
    struct mp_counter counters[MP_TRIAL_COUNTERS];
};

/* A bit for each of its samples in that window. */
static inline uint64_t mp_trial_samples_in(const struct mp_trial *trial, enum mp_window window)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < trial->sample_count; i++)
        mask |= (uint64_t)(trial->samples[i].window == window) << i;
    return mask;
}

/* A bit for each of its samples that follows another in the same window. */
static inline uint64_t mp_trial_steps(const struct mp_trial *trial)
{
    const uint64_t together = mp_trial_samples_in(trial, MP_TOGETHER),
                   alone = mp_trial_samples_in(trial, MP_ALONE);
    return (together & together << 1) | (alone & alone << 1);
}

/* Tells whether the values that a register or a word had through a trial count a thread's work. */
#pragma once

#include "mem/experiment.h"

struct mp_series {
    uint64_t present; /* a bit for each sample that has a value */
    uint64_t values[MP_TRIAL_SAMPLES];
};

enum mp_trend { MP_CONSTANT, MP_ERRATIC, MP_RISING, MP_FALLING };

/*
 * `resumed` is the index of the first sample after the thread's own pause. For a series that rises
 * or falls steadily, this fills in `counter` as if this were its only trial, less its key and its
 * counts of trials.
 */
enum mp_trend mp_follow_series(const struct mp_trial *trial, size_t resumed,
                               const struct mp_series *series, struct mp_counter *counter);

/* A word in memory is read at the ends of each window, and this often while its thread is alone. */
enum { MP_POLLS_ALONE = 6, MP_POLLS = 2 + 2 * MP_POLLS_ALONE };

/* Those with MP_BETWEEN_WINDOWS fell in the thread's own pause. */
struct mp_poll_times {
    size_t count;
    struct {
        uint64_t time;
        enum mp_window window;
    } at[MP_POLLS];
};

/* The same for a word that was read at those times. `period` is that of the trial's samples. */
enum mp_trend mp_follow_polls(const struct mp_trial *trial, uint64_t period,
                              const struct mp_poll_times *times, const uint32_t values[MP_POLLS],
                              struct mp_counter *counter);

/*
 * Roughly the relative error of a rate that the counter gives: what it leaves uncovered, and the
 * rounding to whole ticks. `steps` is from mp_trial_steps().
 */
double mp_counter_coarseness(const struct mp_counter *counter, uint64_t steps);

/*
 * Whether it counts the thread's own work. Such a counter stands still while its thread is paused,
 * unlike a clock or one that rivals advance too. And it is steady whatever the sampling period,
 * unlike that of a short loop whose laps happen to keep step with the timer.
 */
bool mp_counter_is_own(const struct mp_counter *counter);

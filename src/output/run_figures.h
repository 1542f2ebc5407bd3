/* Figures about a whole run, computed from the totals of its recording. */
#pragma once

#include "profile/profile.h"

/*
 * In nanoseconds: the run's wall time if that was recorded, or else the time from the first sample
 * to the last.
 */
uint64_t mp_profile_duration(const struct mp_profile *profile);

/*
 * How many CPUs the threads kept busy on average. It is 0 if that is unknown, or if there was only
 * one thread.
 */
double mp_busy_cpus(const struct mp_profile *profile);

/*
 * Returns mp_busy_cpus() if that is so low that the threads can seldom have run at the same time,
 * and 0 otherwise.
 */
double mp_few_busy_cpus(const struct mp_profile *profile);

/* The number of samples that may have been memory accesses, but have no address. */
uint64_t mp_unresolved(const struct mp_profile *profile);

/* The nanoseconds that threads existed without running, summed over the threads. */
uint64_t mp_waiting_time(const struct mp_run *run);

/* Whether the run looks as if its threads mostly slept on locks. */
bool mp_waits_dominate(const struct mp_profile *profile);

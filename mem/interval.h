/* What a count allows: Wilson's interval for a proportion, and its limit for rare events. */
#pragma once

#include <stddef.h>

struct mp_interval {
    double estimate, low, high;
};

/* The chance of success. With no trials it is anything from 0 to 1, and estimated as 0. */
struct mp_interval mp_proportion(double successes, double trials);

/* The mean of the Poisson process that gave a count. */
struct mp_interval mp_count_interval(double count);

/*
 * The standard errors that `passed` of `tried` tests must each reach, if no larger part of them is
 * to be luck than of one test alone. This approximates Benjamini and Hochberg's rule.
 */
double mp_sigmas_among(double passed, double tried);

/*
 * How far an estimate may be off, nine times in ten. Each of the 2 or more `replicates` is the same
 * estimate without one group of the data.
 */
double mp_jackknife_margin(const double *replicates, size_t count);

/* Multiplies by `factor`, and caps the results at 1. */
struct mp_interval mp_interval_scale(struct mp_interval interval, double factor);

/* Adds `weight` times `part` to `sum`. */
void mp_interval_add(struct mp_interval *sum, struct mp_interval part, double weight);

#include "mem/interval.h"

#include "mem/constants.h"

#include <math.h>

struct mp_interval mp_proportion(double successes, double trials)
{
    if (trials <= 0)
        return (struct mp_interval){0, 0, 1};
    const double squared = MP_SIGMAS * MP_SIGMAS, estimate = successes / trials;
    double middle = successes + squared / 2;
    double reach = MP_SIGMAS * sqrt(successes * (1 - estimate) + squared / 4);
    return (struct mp_interval){estimate, fmin((middle - reach) / (trials + squared), estimate),
                                fmax((middle + reach) / (trials + squared), estimate)};
}

struct mp_interval mp_count_interval(double count)
{
    double root = sqrt(count + MP_SIGMAS * MP_SIGMAS / 4);
    double low = root - MP_SIGMAS / 2, high = root + MP_SIGMAS / 2;
    return (struct mp_interval){count, low * low, high * high};
}

double mp_sigmas_among(double passed, double tried)
{
    return sqrt(MP_SIGMAS * MP_SIGMAS + 2 * log(tried / passed));
}

struct mp_interval mp_interval_scale(struct mp_interval interval, double factor)
{
    return (struct mp_interval){fmin(interval.estimate * factor, 1), fmin(interval.low * factor, 1),
                                fmin(interval.high * factor, 1)};
}

void mp_interval_add(struct mp_interval *sum, struct mp_interval part, double weight)
{
    sum->estimate += part.estimate * weight;
    sum->low += part.low * weight;
    sum->high += part.high * weight;
}

double mp_jackknife_margin(const double *replicates, size_t count)
{
    const double freedom = (double)count - 1;
    double mean = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += replicates[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (replicates[i] - mean) * (replicates[i] - mean);
    /* The 95th percentile of Student's t, within 1% from three degrees of freedom on. */
    return (1.645 + 1.524 / (freedom - 0.85)) * sqrt(squares * freedom / (double)count);
}

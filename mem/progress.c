#include "mem/progress.h"

#include "base/vec.h"
#include "mem/constants.h"

/* From one sample that has a value to the next. */
struct step {
    size_t from, to;
    int64_t change;
    enum mp_window window;
    bool sound; /* it is no restart of a loop, and no other use of the register */
};

struct steps {
    size_t count;
    struct step at[MP_TRIAL_SAMPLES];
};

/* The steps of one window in which the value changed. */
struct tally {
    uint64_t sum, samples; /* of the sound ones */
    size_t moves, all;     /* sound ones; all */
};

static void find_steps(const struct mp_trial *trial, const struct mp_series *series,
                       struct steps *steps)
{
    steps->count = 0;
    for (size_t to = 0, from = SIZE_MAX; to < trial->sample_count; to++) {
        if (!(series->present >> to & 1))
            continue;
        if (from != SIZE_MAX) {
            const uint64_t window = trial->samples[to].window;
            steps->at[steps->count++] =
                (struct step){from, to, (int64_t)(series->values[to] - series->values[from]),
                              window == trial->samples[from].window ? window : MP_BETWEEN_WINDOWS};
        }
        from = to;
    }
}

/* Makes most changes positive. */
static enum mp_trend orient(struct steps *steps)
{
    size_t rises = 0, falls = 0;
    mp_array_each (step, steps->at, steps->count) {
        rises += step->change > 0;
        falls += step->change < 0;
    }
    for (size_t i = 0; i < steps->count && falls > rises; i++)
        steps->at[i].change = (int64_t) - (uint64_t)steps->at[i].change;
    return rises + falls < MP_WITNESSES ? MP_CONSTANT : falls > rises ? MP_FALLING : MP_RISING;
}

static double speed_of(const struct step *step)
{
    return (double)step->change / (double)(step->to - step->from);
}

static int by_value(const void *left, const void *right)
{
    return MP_COMPARE(*(const double *)left, *(const double *)right);
}

/* Marks the sound steps of one window, and adds them up. */
static struct tally judge_steps(struct steps *steps, enum mp_window window)
{
    double speeds[MP_TRIAL_SAMPLES] = {0};
    size_t count = 0;
    mp_array_each (step, steps->at, steps->count)
        if (step->window == window && step->change > 0)
            speeds[count++] = speed_of(step);
    qsort(speeds, count, sizeof(*speeds), by_value);
    const double usual = speeds[count ? (count - 1) / 2 : 0];
    struct tally tally = {0};
    mp_array_each (step, steps->at, steps->count) {
        if (step->window != window)
            continue;
        step->sound = step->change >= 0 && speed_of(step) <= MP_LEAP * usual;
        tally.all += step->change != 0;
        if (!step->sound || !step->change)
            continue;
        tally.moves++;
        tally.sum += (uint64_t)step->change;
        tally.samples += step->to - step->from;
    }
    return tally;
}

static bool is_steady(struct tally tally)
{
    return (double)tally.moves >= MP_STEADY_STEPS * (double)tally.all;
}

/* A fast counter that rests for long says nothing of that time: the thread is in other code. */
static void drop_rests(struct steps *steps)
{
    for (size_t first = 0, end; first < steps->count; first = end + 1) {
        for (end = first; end < steps->count && !steps->at[end].change;)
            end++;
        for (size_t i = first; i < end && end - first >= MP_REST_STEPS; i++)
            steps->at[i].sound = false;
    }
}

static uint64_t first_change_from(const struct steps *steps, size_t sample)
{
    mp_array_each (step, steps->at, steps->count)
        if (step->to >= sample && step->change)
            return step->change > 0 ? (uint64_t)step->change / (step->to - step->from) : 0;
    return 0;
}

enum mp_trend mp_follow_series(const struct mp_trial *trial, size_t resumed,
                               const struct mp_series *series, struct mp_counter *counter)
{
    struct steps steps;
    find_steps(trial, series, &steps);
    const enum mp_trend trend = orient(&steps);
    if (trend == MP_CONSTANT)
        return trend;
    const struct tally together = judge_steps(&steps, MP_TOGETHER),
                       alone = judge_steps(&steps, MP_ALONE);
    if (!together.moves || !is_steady(together) || !is_steady(alone))
        return MP_ERRATIC;

    *counter = (struct mp_counter){.together = together.sum, .alone = alone.sum};
    mp_array_each (step, steps.at, steps.count)
        counter->tick = step->sound ? mp_gcd(counter->tick, (uint64_t)step->change) : counter->tick;
    if (together.sum / together.moves >= MP_REST_STEPS * counter->tick)
        drop_rests(&steps);
    mp_array_each (step, steps.at, steps.count)
        for (size_t i = step->from + 1; i <= step->to && step->sound; i++)
            counter->covered |= UINT64_C(1) << i;
    counter->after_pause = first_change_from(&steps, resumed);
    if (counter->after_pause)
        counter->usual =
            MP_MAX(alone.moves ? alone.sum / alone.samples : together.sum / together.samples, 1);
    return trend;
}

/* Spreads what a word gained in a window evenly over the time that its thread ran there. */
static void add_window(const struct mp_trial *trial, enum mp_window window, double periods,
                       uint64_t change, struct mp_counter *counter)
{
    double samples = 0;
    for (size_t i = 0; i < trial->sample_count; i++) {
        if (trial->samples[i].window == window && samples++)
            counter->covered |= UINT64_C(1) << i;
    }
    if (samples < 2)
        return;
    const double step = (double)change / (samples + 1 > periods ? MP_MAX(periods, 1) : samples);
    *(window == MP_ALONE ? &counter->alone : &counter->together) +=
        (uint64_t)(step * (samples - 1) + 0.5);
    counter->usual = MP_MAX(counter->usual, (uint64_t)step + 1);
}

enum mp_trend mp_follow_polls(const struct mp_trial *trial, uint64_t period,
                              const struct mp_poll_times *times, const uint32_t values[MP_POLLS],
                              struct mp_counter *counter)
{
    uint64_t changes[MP_ALONE + 1] = {0}, lengths[MP_ALONE + 1] = {0};
    size_t rises = 0, falls = 0;
    bool rested = false;
    *counter = (struct mp_counter){0};
    for (size_t i = 1; i < times->count; i++) {
        const int64_t change = (int32_t)(values[i] - values[i - 1]);
        const enum mp_window window = times->at[i].window;
        rises += change > 0;
        falls += change < 0;
        counter->tick = mp_gcd(counter->tick, (uint64_t)llabs(change));
        if (window == times->at[i - 1].window) {
            rested |= window == MP_ALONE && !change;
            changes[window] += (uint64_t)llabs(change);
            lengths[window] += times->at[i].time - times->at[i - 1].time;
        }
    }
    if (rises + falls < MP_WITNESSES)
        return MP_CONSTANT;
    /* A fast counter that rests does not show its pace, only that its thread could not go on. */
    if (rested && changes[MP_TOGETHER] / MP_REST_STEPS >= MP_POLLS_ALONE * counter->tick)
        changes[MP_ALONE] = 0;
    for (enum mp_window window = MP_TOGETHER; window <= MP_ALONE; window++)
        add_window(trial, window, (double)lengths[window] / (double)period, changes[window],
                   counter);
    counter->after_pause = changes[MP_BETWEEN_WINDOWS];
    return (rises && falls) || !counter->together ? MP_ERRATIC : rises ? MP_RISING : MP_FALLING;
}

double mp_counter_coarseness(const struct mp_counter *counter, uint64_t steps)
{
    const double ticks = (double)counter->alone / (double)MP_MAX(counter->tick, 1);
    return 1 -
           __builtin_popcountll(counter->covered) / (double)MP_MAX(__builtin_popcountll(steps), 1) +
           1 / (1 + ticks);
}

bool mp_counter_is_own(const struct mp_counter *counter)
{
    return counter->key <= MP_FOUND_PROGRESS ||
           ((double)counter->steady >= MP_STEADY_TRIALS * (double)counter->changed &&
            counter->usual &&
            (double)counter->after_pause <= MP_PAUSE_STEP * (double)counter->usual);
}

#include "analysis/contention/pace.h"

#include "mem/constants.h"
#include "mem/progress.h"

#include <math.h>

struct effort {
    double work, time;
};

struct efforts {
    struct effort together, alone;
};

/* How well a counter serves, over the whole run. Only a progress point's key needs a thread. */
struct quality {
    uint64_t key, tid;
    double error, trials; /* the former is a sum */
    struct efforts last;
};

/* The latest phase of a thread's counter, with the sums of its windows. */
struct phase {
    uint64_t tid, key;
    uint32_t index;
    struct effort together, alone;
};

static double time_in(const struct mp_kept_trial *trial, uint64_t mask)
{
    double time = 0;
    for (size_t i = 0; i < trial->sample_count; i++)
        time += mask >> i & 1 ? trial->samples[i].time : 0;
    return time;
}

/* The tracer may be late to end the window together, so that can have more samples than are due. */
static bool slept_or_spun(const struct mp_kept_trial *trial)
{
    double working = 0;
    mp_array_each (sample, trial->samples, trial->sample_count)
        working += sample->window == MP_ALONE && !sample->spins;
    const uint64_t together = (uint64_t)__builtin_popcountll(trial->together);
    const double due = (double)MP_MIN(together, trial->head.window);
    return working < MP_WORKING_ALONE * due && working + MP_WITNESSES <= due;
}

/* Fails unless the counter covers some time in both windows. */
static bool find_efforts(const struct mp_kept_trial *trial, const struct mp_counter *counter,
                         struct efforts *out)
{
    const uint64_t counted = counter->covered & trial->steps;
    *out = (struct efforts){{(double)counter->together, time_in(trial, counted & trial->together)},
                            {(double)counter->alone, time_in(trial, counted & trial->alone)}};
    return out->together.time > 0 && out->alone.time > 0;
}

static struct quality *quality_of(struct mp_table *qualities, const struct mp_kept_trial *trial,
                                  const struct mp_counter *counter)
{
    return mp_table_get(
        qualities, MP_KEY(counter->key, counter->key <= MP_FOUND_PROGRESS ? trial->head.tid : 0));
}

/* From 0 for equal paces to 1. */
static double difference(struct effort one, struct effort other)
{
    const double a = one.work * other.time, b = other.work * one.time;
    return a + b > 0 ? fabs(a - b) / (a + b) : 0;
}

/*
 * A sum of the data, or the bits of a float, has fine ticks but may advance unevenly. That shows in
 * how its paces differ from one trial to the next.
 */
static void rate_counters(const struct mp_trials *trials, struct mp_table *qualities)
{
    mp_vec_each (trial, &trials->list) {
        if (slept_or_spun(trial))
            continue;
        mp_array_each (counter, trial->counters, trial->counter_count) {
            struct quality *quality = quality_of(qualities, trial, counter);
            struct efforts now;
            quality->error += mp_counter_coarseness(counter, trial->steps);
            quality->trials++;
            if (!find_efforts(trial, counter, &now))
                continue;
            quality->error += difference(quality->last.together, now.together) +
                              difference(quality->last.alone, now.alone);
            quality->last = now;
        }
    }
}

/* Among the many values that a thread changes at random, some rise through one trial by luck. */
static bool is_proven(const struct mp_counter *history)
{
    return mp_counter_is_own(history) && (history->steady > 1 || history->key <= MP_FOUND_PROGRESS);
}

/* Whether every counter that ran well beside the rivals halted alone, as in a polling loop. */
static bool came_to_halt(const struct mp_trials *trials, const struct mp_kept_trial *trial)
{
    const uint64_t together = trial->together & trial->steps, alone = trial->alone & trial->steps;
    bool halted = false;
    mp_array_each (counter, trial->counters, trial->counter_count) {
        const double time = time_in(trial, counter->covered & together);
        if (counter->together / MP_REST_STEPS < counter->tick ||
            time < MP_STEADY_STEPS * time_in(trial, together) ||
            !is_proven(mp_table_find_word(&trials->histories, counter->key)))
            continue;
        if ((double)counter->alone * time * MP_HALT >=
            (double)counter->together * time_in(trial, alone))
            return false;
        halted = true;
    }
    return halted;
}

/*
 * The user's function, or else the counter that is best over the whole run. The best in this
 * trial would tend to be one that happened to run fast alone.
 */
static const struct mp_counter *choose_counter(const struct mp_trials *trials,
                                               const struct mp_kept_trial *trial,
                                               struct mp_table *qualities)
{
    const struct mp_counter *chosen = NULL;
    double least = INFINITY;
    mp_array_each (counter, trial->counters, trial->counter_count) {
        const struct quality *quality = quality_of(qualities, trial, counter);
        const double error =
            counter->key == MP_NAMED_PROGRESS ? -1 : (quality->error + 1) / (quality->trials + 1);
        if (error < least && is_proven(mp_table_find_word(&trials->histories, counter->key))) {
            chosen = counter;
            least = error;
        }
    }
    return chosen;
}

/* 1 or -1 if `now` is that many times faster or slower than `before`, and not by luck of ticks. */
static int departure(struct effort before, struct effort now, double ratio, double tick)
{
    const double due = before.work / before.time * now.time,
                 slack = MP_WITNESSES * sqrt(MP_MAX(due, now.work) * tick);
    return (now.work > ratio * due + slack) - (due > ratio * now.work + slack);
}

/* Other work changes both paces. One odd window changes one, and must not stand on its own. */
static bool continues(const struct phase *phase, struct effort together, struct effort alone,
                      double tick)
{
    if (phase->alone.time <= 0 ||
        departure(phase->alone, alone, MP_PHASE_RATIO * MP_PHASE_RATIO, tick))
        return false;
    const int way = departure(phase->alone, alone, MP_PHASE_RATIO, tick);
    return !way || way != departure(phase->together, together, sqrt(MP_PHASE_RATIO), tick);
}

static void add_effort(struct effort *sum, struct effort part)
{
    sum->work += part.work;
    sum->time += part.time;
}

static void follow_counter(const struct mp_kept_trial *trial, const struct mp_counter *counter,
                           struct mp_table *phases, size_t *phase_count, struct mp_pace *pace)
{
    struct efforts now;
    if (!find_efforts(trial, counter, &now))
        return;
    const struct effort together = now.together, alone = now.alone;
    struct phase *phase = mp_table_get(phases, MP_KEY(trial->head.tid, counter->key));
    if (!continues(phase, together, alone, (double)counter->tick))
        *phase = (struct phase){phase->tid, phase->key, (uint32_t)(*phase_count)++};
    add_effort(&phase->together, together);
    add_effort(&phase->alone, alone);
    *pace = (struct mp_pace){MP_PACE_KNOWN, counter->covered & trial->steps,
                             together.work / together.time, alone.work / alone.time, phase->index};
}

struct mp_paces mp_find_paces(const struct mp_trials *trials)
{
    struct mp_paces paces = {mp_zalloc(trials->list.count, sizeof(*paces.at))};
    MP_AUTO(mp_table_deinit) struct mp_table qualities = MP_TABLE(struct quality, 2);
    MP_AUTO(mp_table_deinit) struct mp_table phases = MP_TABLE(struct phase, 2);
    rate_counters(trials, &qualities);
    for (size_t i = 0; i < trials->list.count; i++) {
        const struct mp_kept_trial *trial = &trials->list.at[i];
        struct mp_pace *pace = &paces.at[i];
        const bool waited = slept_or_spun(trial) || came_to_halt(trials, trial);
        *pace = (struct mp_pace){waited ? MP_PACE_WAITED : MP_PACE_UNSEEN};
        const struct mp_counter *counter =
            waited ? NULL : choose_counter(trials, trial, &qualities);
        if (counter)
            follow_counter(trial, counter, &phases, &paces.phases, pace);
    }
    return paces;
}

void mp_paces_deinit(struct mp_paces *paces)
{
    free(paces->at);
}

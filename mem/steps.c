#include "mem/steps.h"

#include "base/median.h"
#include "base/table.h"
#include "base/vec.h"
#include "mem/constants.h"

/* An access under a condition skips elements: up to this many still count as one stride. */
enum { MOST_SKIPPED = 8 };
/* A visit that ends within this many lines is over before a prefetcher has caught up with it. */
enum { SHORT_VISIT = 16 };
/* Resumed places show turns among this many at most. Their lines then stay in the cache. */
enum { MOST_PLACES = 2000 };

/* Steps are differences of addresses, which wrap around. */
typedef MP_VEC(uint64_t) step_list;

static bool is_backward(uint64_t step)
{
    return step >> 63;
}

/* Sorts the steps, and gives the commonest. */
static uint64_t commonest(step_list *steps, size_t *times)
{
    uint64_t best = 0;
    *times = 0;
    mp_sort_numbers(steps->at, steps->count);
    for (size_t i = 0, start = 0; i < steps->count; i++) {
        start = steps->at[i] == steps->at[start] ? start : i;
        if (i - start + 1 > *times) {
            *times = i - start + 1;
            best = steps->at[i];
        }
    }
    return best;
}

/*
 * The commonest step, if a quarter are like it. Else, if nearly all lead the same way, their common
 * divisor: the access is then one that skips elements. Else 0.
 */
static uint64_t find_stride(step_list *steps)
{
    size_t times, backward = 0;
    const uint64_t usual = commonest(steps, &times);
    mp_vec_each (step, steps)
        backward += is_backward(*step);
    const bool down = backward > steps->count / 2;
    uint64_t divisor = 0;
    mp_vec_each (step, steps)
        divisor = is_backward(*step) == down ? mp_gcd(divisor, mp_step_length(*step)) : divisor;
    size_t near = 0;
    mp_vec_each (step, steps)
        near += is_backward(*step) == down && mp_step_length(*step) / MOST_SKIPPED <= divisor;
    if (times * 2 <= steps->count && near * 4 >= steps->count * 3)
        return down ? -divisor : divisor;
    return times * 4 >= steps->count ? usual : 0;
}

static bool continues(uint64_t step, uint64_t stride, uint64_t line_size)
{
    const uint64_t length = mp_step_length(step), unit = mp_step_length(stride);
    return (unit < line_size && length < line_size) ||
           (unit && is_backward(step) == is_backward(stride) && length % unit == 0 &&
            length / unit <= MOST_SKIPPED);
}

/* What the walks show, once their steps are told apart from their jumps. */
struct tally {
    step_list jumps, periods;
    uint64_t spread; /* of the widest walk */
    size_t steps, still;
    double covered; /* bytes, by the steps that are no jumps */
    size_t scaled;  /* steps that are half or twice as long as the one before */
    size_t pairs, resumed;
    uint64_t links;
};

static void tally_deinit(struct tally *tally)
{
    mp_vec_deinit(&tally->jumps);
    mp_vec_deinit(&tally->periods);
}

static bool is_about_twice(uint64_t longer, uint64_t shorter)
{
    return shorter && (double)longer > 1.8 * (double)shorter &&
           (double)longer < 2.2 * (double)shorter;
}

/* Whether the access goes on where it left off before its last jump. */
static bool resumes(const uint64_t *at, size_t index, uint64_t size)
{
    for (size_t i = 0; i + 1 < index; i++)
        if (at[index] != at[i] && mp_step_length(at[index] - at[i]) <= 2 * size)
            return true;
    return false;
}

static void add_walk(const struct mp_walk_head *walk, uint64_t stride, uint64_t size,
                     uint64_t line_size, struct tally *tally)
{
    const uint64_t *at = walk->addresses;
    uint64_t low = at[0], high = at[0], visit = 0, last = 0;
    for (size_t i = 1; i < walk->count; i++) {
        const uint64_t step = at[i] - at[i - 1], length = mp_step_length(step);
        low = MP_MIN(low, at[i]);
        high = MP_MAX(high, at[i]);
        tally->steps++;
        tally->still += !step;
        tally->scaled += is_about_twice(length, last) || is_about_twice(last, length);
        last = length;
        if (!step || continues(step, stride, line_size)) {
            tally->covered += (double)length;
            continue;
        }
        mp_vec_push(&tally->jumps, step);
        if (visit)
            mp_vec_push(&tally->periods, at[i] - visit);
        visit = at[i];
        tally->pairs += i - 1;
        tally->resumed += resumes(at, i, size);
    }
    tally->spread = MP_MAX(tally->spread, high - low);
    tally->links += walk->links;
}

static size_t count_backward(const step_list *steps)
{
    size_t count = 0;
    mp_vec_each (step, steps)
        count += is_backward(*step);
    return count;
}

/* A loop that starts again jumps back by as many strides as it has made. */
static uint64_t count_trips(const step_list *jumps, uint64_t stride)
{
    MP_AUTOVEC step_list trips = {0};
    mp_vec_each (jump, jumps)
        if (is_backward(*jump) != is_backward(stride))
            mp_vec_push(
                &trips,
                (mp_step_length(*jump) + mp_step_length(stride) / 2) / mp_step_length(stride) + 1);
    return trips.count ? mp_median(trips.at, trips.count) : 0;
}

static struct mp_steps irregular(struct tally *tally, struct mp_steps steps)
{
    const size_t jumps = tally->jumps.count, backward = count_backward(&tally->jumps);
    steps.linked = (double)tally->links / (double)jumps;
    steps.lingers = (tally->steps - tally->still - jumps) * 8 > jumps;
    steps.gait = tally->scaled * 2 > tally->steps - tally->still ? MP_GAIT_SEARCH
                 : tally->resumed >= MP_WITNESSES && tally->resumed * MOST_PLACES >= tally->pairs
                     ? MP_GAIT_INTERLEAVED
                     : MP_GAIT_IRREGULAR;
    /* Jumps that lead one way say nothing of how far it will get. */
    if (steps.gait != MP_GAIT_SEARCH && MP_MIN(backward, jumps - backward) * 5 >= jumps)
        steps.spread = tally->spread;
    return steps;
}

struct mp_steps mp_steps_of(const struct mp_walk *const *walks, size_t count, uint64_t size,
                            uint64_t line_size)
{
    MP_AUTOVEC step_list moves = {0};
    for (size_t i = 0; i < count; i++) {
        const struct mp_walk_head *walk = &walks[i]->head;
        for (size_t k = 1; k < walk->count; k++)
            if (walk->addresses[k] != walk->addresses[k - 1])
                mp_vec_push(&moves, walk->addresses[k] - walk->addresses[k - 1]);
    }
    if (!moves.count)
        return (struct mp_steps){count ? MP_GAIT_STILL : MP_GAIT_UNKNOWN};
    const uint64_t stride = find_stride(&moves), unit = mp_step_length(stride);
    MP_AUTO(tally_deinit) struct tally tally = {0};
    for (size_t i = 0; i < count; i++)
        add_walk(&walks[i]->head, stride, size, line_size, &tally);

    const size_t jumps = tally.jumps.count;
    uint64_t all = unit >= line_size ? unit : 0;
    mp_vec_each (jump, &tally.jumps)
        all |= *jump;
    size_t alike;
    const uint64_t jump = commonest(&tally.jumps, &alike),
                   run = (uint64_t)MP_MIN(tally.covered / (double)MP_MAX(jumps, 1), 0x1p60);
    struct mp_steps steps = {.run = size, .alignment = all & -all};
    const bool frequent = jumps >= MP_WITNESSES, repeated = alike >= 2 && alike * 2 >= jumps;
    const double lines = unit >= line_size ? (double)tally.steps / (double)MP_MAX(jumps, 1)
                                           : (double)run / (double)line_size;
    const bool scattered = frequent && (jumps >= 2 * MP_WITNESSES || jumps * 2 >= tally.steps);
    if (scattered && !repeated && lines <= SHORT_VISIT) {
        steps.run += unit <= MP_MAX(size, line_size) ? run : 0;
        return irregular(&tally, steps);
    }
    steps.gait = MP_GAIT_STEADY;
    steps.stride = unit ? unit : size;
    if (unit >= line_size) {
        steps.trips = count_trips(&tally.jumps, stride);
        if (steps.trips && alike * 2 > jumps)
            steps.shift = mp_step_length(jump + (steps.trips - 1) * stride);
        return steps;
    }
    /* Short runs with the same jump after each are an inner loop over part of each element. */
    const uint64_t period = commonest(&tally.periods, &alike);
    const uint64_t part = mp_step_length(period - jump) + size;
    if (frequent && repeated && tally.periods.count && mp_step_length(period) > part) {
        steps.stride = mp_step_length(period);
        steps.run = part;
        steps.alignment = steps.stride & -steps.stride;
    }
    return steps;
}

static size_t add_line(struct mp_table *lines, struct mp_table *sets, uint64_t line, uint64_t set)
{
    if (mp_table_find(lines, &line))
        return 0;
    mp_table_insert(lines, &line);
    return ++((uint64_t *)mp_table_get(sets, &set))[1];
}

size_t mp_fullest_set(const struct mp_walk *walk, uint64_t line_size, uint64_t set_count)
{
    MP_AUTO(mp_table_deinit) struct mp_table lines = MP_TABLE(uint64_t, 1);
    MP_AUTO(mp_table_deinit) struct mp_table sets = MP_TABLE(uint64_t[2], 1);
    const struct mp_walk_head *head = &walk->head;
    size_t most = 0;
    for (size_t i = 0; i <= walk->companion_count; i++) {
        const struct mp_companion *companion = i ? &walk->companions[i - 1] : NULL;
        const uint64_t distance = companion ? companion->first - head->addresses[0] : 0;
        const size_t stops = !companion || mp_keeps_pace(walk, companion) ? head->count : 1;
        for (size_t k = 0; k < stops; k++) {
            const uint64_t line = (head->addresses[k] + distance) / line_size;
            const size_t held = add_line(&lines, &sets, line, line % set_count);
            most = MP_MAX(most, held);
        }
    }
    return most;
}

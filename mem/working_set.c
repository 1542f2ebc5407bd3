#include "mem/working_set.h"

#include "base/memory.h"
#include "base/table.h"

#include <math.h>

enum { LEAST_SIGHTINGS = 8, LEAST_PHASE = 24, ENOUGH_REPEATS = 16, MOST_TRIPLES = 64 };
enum { SMALLEST_STRETCH = 4 << 10, LARGEST_STRETCH = 1 << 20, HOT_SIGHTINGS = 4 };
/*
 * Nanoseconds for each line that a walk advances, in its accesses and in all of its loop. One
 * prefetched pass stays below either of the first pair. Reuse takes both of the second.
 */
enum { ONE_USE_IN_ACCESSES = 8, ONE_USE_IN_LOOP = 50, REUSE_IN_ACCESSES = 15, REUSE_IN_LOOP = 150 };

struct tally {
    uint64_t key, value;
};

static int by_value(const void *left, const void *right)
{
    return MP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t median(uint64_t *values, size_t count)
{
    qsort(values, count, sizeof(*values), by_value);
    return values[count / 2];
}

static uint64_t apart(uint64_t a, uint64_t b)
{
    return a < b ? b - a : a - b;
}

/* Draws from N units are expected to find N * (1 - exp(-draws / N)) of them. This solves for N. */
static double units_for(double draws, double found)
{
    double low = found, high = draws * draws;
    while (high > low * 1.001) {
        double middle = sqrt(low * high);
        *(-middle * expm1(-draws / middle) < found ? &low : &high) = middle;
    }
    return low;
}

/* A unit counts as used in full, so the smallest one that is met again often assumes least. */
static uint64_t by_repeats(const struct mp_timed_access *sightings, size_t count,
                           uint64_t line_size)
{
    MP_AUTOFREE uint64_t *addresses = mp_zalloc(count, sizeof(*addresses));
    for (size_t i = 0; i < count; i++)
        addresses[i] = sightings[i].address & -line_size;
    qsort(addresses, count, sizeof(*addresses), by_value);
    uint64_t span = addresses[count - 1] - addresses[0] + line_size;
    size_t enough = MP_MIN(MP_MAX(count / 8, ENOUGH_REPEATS), count / 2);
    for (uint64_t unit = line_size; unit && unit < span; unit *= 2) {
        size_t repeats = 0;
        for (size_t i = 1; i < count; i++)
            repeats += addresses[i] / unit == addresses[i - 1] / unit;
        if (repeats >= enough)
            return (uint64_t)MP_MIN(
                (double)span, units_for((double)count, (double)(count - repeats)) * (double)unit);
    }
    return span;
}

/*
 * The size of the window that a walk drags along. Of three sightings in a row, the middle one
 * misses the line through the other two by about 0.3 of it. The closest triples suffer least from
 * changes of pace. `uneven` says that they are closer than a timer with one period would put them.
 */
static uint64_t window_of(const struct mp_timed_access *sightings, size_t count, bool *uneven)
{
    MP_AUTOFREE struct tally *triples = mp_zalloc(count, sizeof(*triples));
    for (size_t i = 0; i + 2 < count; i++) {
        const struct mp_timed_access *at = &sightings[i];
        uint64_t time = MP_MAX(at[2].time - at[0].time, 1);
        double expected = (double)(int64_t)(at[2].address - at[0].address) *
                          (double)(at[1].time - at[0].time) / (double)time;
        double miss = fabs((double)(int64_t)(at[1].address - at[0].address) - expected);
        triples[i] = (struct tally){time, (uint64_t)MP_MIN(miss / 0.3, 0x1p60)};
    }
    qsort(triples, count - 2, sizeof(*triples), by_value);
    uint64_t windows[MOST_TRIPLES];
    size_t used = MP_MIN(MP_MIN(MP_MAX(count / 8, LEAST_PHASE), MOST_TRIPLES), count - 2);
    for (size_t i = 0; i < used; i++)
        windows[i] = triples[i].value;
    *uneven = triples[used / 2].key * 4 < triples[(count - 2) / 2].key * 3;
    return median(windows, used);
}

/* The bytes that the window passed over. A leap passes over nothing. */
static double ground_covered(const struct mp_timed_access *sightings, size_t count, uint64_t window)
{
    MP_AUTOFREE uint64_t *steps = mp_zalloc(count, sizeof(*steps));
    for (size_t i = 1; i < count; i++)
        steps[i - 1] = apart(sightings[i - 1].address, sightings[i].address);
    double longest = MP_MAX(8.0 * (double)median(steps, count - 1), 2.0 * (double)window),
           covered = (double)window;
    for (size_t i = 1, anchor = 0; i < count; i++) {
        uint64_t moved = apart(sightings[anchor].address, sightings[i].address);
        if (moved > 2 * window) {
            covered += (double)moved > longest + 2.0 * (double)window ? longest / 2 : (double)moved;
            anchor = i;
        }
    }
    return covered;
}

uint64_t mp_working_set(const struct mp_timed_access *sightings, size_t count, uint64_t line_size)
{
    if (count < LEAST_SIGHTINGS)
        return 0;
    bool uneven;
    uint64_t whole = by_repeats(sightings, count, line_size),
             window = MP_MAX(window_of(sightings, count, &uneven), line_size);
    if (window > whole / 4)
        return whole;
    double covered = ground_covered(sightings, count, window), lines = covered / (double)line_size;
    double in_accesses = 0, in_loop = (double)(sightings[count - 1].time - sightings[0].time);
    for (size_t i = 0; i < count; i++)
        in_accesses += (double)sightings[i].weight;
    if (in_accesses <= ONE_USE_IN_ACCESSES * lines || in_loop <= ONE_USE_IN_LOOP * lines)
        return whole;
    /* Like a wheel in a film, a fast sweep that keeps step with the timer seems to creep. */
    bool may_be_aliased = !uneven && covered > 2.0 * (double)whole;
    return in_accesses >= REUSE_IN_ACCESSES * lines && in_loop >= REUSE_IN_LOOP * lines &&
                   !may_be_aliased && count >= LEAST_PHASE
               ? window
               : 0;
}

size_t mp_first_phase(const struct mp_timed_access *sightings, size_t count)
{
    if (count < (size_t)2 * LEAST_PHASE)
        return count;
    MP_AUTO(mp_table_deinit) struct mp_table last = MP_TABLE(struct tally, 1);
    for (size_t i = 0; i < count; i++)
        ((struct tally *)mp_table_get(&last, &sightings[i].ip))->value = i;
    size_t reach = 0, ended = 0;
    for (size_t i = 0; i + LEAST_PHASE < count; i++) {
        size_t own = ((struct tally *)mp_table_find(&last, &sightings[i].ip))->value;
        reach = MP_MAX(reach, own);
        ended += own == i;
        /* Instructions that are seen once or twice each may be missing later by chance. */
        if (reach == i && i + 1 >= LEAST_SIGHTINGS && ended * 4 <= i + 1)
            return i + 1;
    }
    return count;
}

static bool split_by(const struct mp_timed_access *sightings, size_t count, uint64_t stretch,
                     bool *hot)
{
    MP_AUTO(mp_table_deinit) struct mp_table seen = MP_TABLE(struct tally, 1);
    for (size_t i = 0; i < count; i++)
        ((struct tally *)mp_table_get(&seen, MP_KEY(sightings[i].address / stretch)))->value++;
    size_t lone = 0, busy = 0;
    for (size_t i = 0; i < count; i++) {
        const struct tally *own = mp_table_find(&seen, MP_KEY(sightings[i].address / stretch));
        hot[i] = own->value >= HOT_SIGHTINGS;
        lone += own->value == 1;
        busy += hot[i];
    }
    /* An even spread that left so many alone, or so many crowded, would put more in between. */
    size_t between = count - lone - busy;
    return busy >= LEAST_SIGHTINGS && lone >= LEAST_SIGHTINGS && between < lone && between < busy;
}

uint64_t mp_split_hot(const struct mp_timed_access *sightings, size_t count, bool *hot)
{
    for (uint64_t stretch = SMALLEST_STRETCH; stretch <= LARGEST_STRETCH; stretch *= 4)
        if (split_by(sightings, count, stretch, hot))
            return stretch;
    return 0;
}

#include "mem/extent.h"

#include "base/median.h"
#include "base/memory.h"
#include "mem/constants.h"

/* Among evenly drawn addresses, a gap this many times the ninth decile is no accident. */
enum { UNUSED_GAP = 8, NEIGHBOURS = 8, LEAST_MOVES = 8 };

uint64_t mp_swept_bytes(uint64_t *addresses, size_t count, uint64_t stride)
{
    MP_AUTOFREE uint64_t *gaps = mp_zalloc(count, sizeof(*gaps));
    mp_sort_numbers(addresses, count);
    for (size_t i = 1; i < count; i++)
        gaps[i - 1] = addresses[i] - addresses[i - 1];
    mp_sort_numbers(gaps, count - 1);
    const uint64_t usual = MP_MAX(gaps[(count - 2) * 9 / 10], stride);
    double bytes = 0;
    for (size_t i = 0; i + 1 < count; i++)
        bytes += gaps[i] / UNUSED_GAP <= usual ? (double)gaps[i] : 0;
    /* The two ends lie about one gap beyond the outermost addresses. */
    return (uint64_t)MP_MIN(bytes + MP_MAX(2 * bytes / (double)(count - 1), (double)stride),
                            0x1p60);
}

uint64_t mp_scattered_bytes(uint64_t *addresses, size_t count)
{
    const size_t reach = MP_MIN(MP_MAX(count / 4, 1), NEIGHBOURS);
    MP_AUTOFREE uint64_t *windows = mp_zalloc(count, sizeof(*windows));
    const uint64_t swept = mp_swept_bytes(addresses, count, 1);
    for (size_t i = reach; i < count; i++)
        windows[i - reach] = addresses[i] - addresses[i - reach];
    /* The median of a sum of k exponential gaps is about k - 1/3 of their mean. */
    const double bytes =
        (double)mp_median(windows, count - reach) * (double)(count + 1) / ((double)reach - 1.0 / 3);
    /* If they are about even, their ends tell more exactly. */
    return bytes > (double)swept * 2 / 3 ? swept : (uint64_t)bytes;
}

/* Chao's estimator, from the units that were drawn once and those drawn twice. */
uint64_t mp_units_by_repeats(uint64_t *addresses, size_t count, uint64_t unit)
{
    size_t drawn[3] = {0}; /* once, twice and more often */
    mp_sort_numbers(addresses, count);
    for (size_t i = 1, start = 0; i <= count; i++) {
        if (i < count && addresses[i] / unit == addresses[start] / unit)
            continue;
        drawn[MP_MIN(i - start, MP_COUNT(drawn)) - 1]++;
        start = i;
    }
    const size_t seen = drawn[0] + drawn[1] + drawn[2];
    /*
     * A few hot units among very many cold ones must not make the whole look small. Even draws give
     * 2/3 as many triples for each pair as they give pairs for each single.
     */
    if (drawn[0] * 4 > count && (drawn[1] < MP_MAX(MP_WITNESSES, count / 32) ||
                                 drawn[2] > 2 * drawn[1] * drawn[1] / drawn[0] + MP_WITNESSES))
        return 0;
    return seen + drawn[0] * drawn[0] / (2 * drawn[1] + 2);
}

uint64_t mp_common_divisor(const uint64_t *addresses, size_t count)
{
    uint64_t divisor = 0;
    for (size_t i = 1; i < count; i++)
        divisor = mp_gcd(divisor, mp_step_length(addresses[i] - addresses[0]));
    return divisor;
}

static uint64_t speed_between(const struct mp_timed_access *from, const struct mp_timed_access *to)
{
    const uint64_t distance = mp_step_length(to->address - from->address);
    return (uint64_t)MP_MIN((double)distance * 1e9 / (double)MP_MAX(to->time - from->time, 1),
                            0x1p60);
}

struct mp_headway mp_headway_of(const struct mp_timed_access *accesses, size_t count)
{
    if (count <= MP_WITNESSES)
        return (struct mp_headway){0};
    MP_AUTOFREE uint64_t *speeds = mp_zalloc(count, sizeof(*speeds));
    size_t moves = 0, rises = 0;
    for (size_t i = 1; i < count; i++) {
        rises += accesses[i].address > accesses[i - 1].address;
        speeds[i - 1] = speed_between(&accesses[i - 1], &accesses[i]);
    }
    struct mp_headway headway = {.least_speed = (double)mp_median(speeds, count - 1)};
    const int direction = rises * 2 < count - 1 ? -1 : 1;
    for (size_t i = 1; i < count; i++)
        if (MP_COMPARE(accesses[i].address, accesses[i - 1].address) == direction)
            speeds[moves++] = speed_between(&accesses[i - 1], &accesses[i]);
    headway.one_pass = moves == count - 1;
    /* A sweep that ends between most samples shows no speed: they then rise and fall alike. */
    if (moves < LEAST_MOVES || moves * 4 < (count - 1) * 3)
        return headway;
    const uint64_t median = mp_median(speeds, moves);
    if (speeds[moves * 3 / 4] <= 2 * speeds[moves / 4])
        headway.bytes_per_second = (double)median;
    return headway;
}

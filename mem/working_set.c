#include "mem/working_set.h"

#include "base/memory.h"

enum { LEAST_SIGHTINGS = 8, ENOUGH_PAIRS = 20, PAGE = 4096, HOT_PAGE_SIGHTINGS = 3 };
/* Nanoseconds spent on each line of a sweep: up to the first it is used once, from the second many
 * times. */
enum { ONE_USE = 150, MANY_USES = 600 };

static int by_value(const void *left, const void *right)
{
    return MP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t *sorted_addresses(const struct mp_sighting *sightings, size_t count)
{
    uint64_t *addresses = mp_zalloc(count, sizeof(*addresses));
    for (size_t i = 0; i < count; i++)
        addresses[i] = sightings[i].address;
    qsort(addresses, count, sizeof(*addresses), by_value);
    return addresses;
}

static double pairs_within(const uint64_t *addresses, size_t count, uint64_t unit)
{
    double pairs = 0;
    for (size_t i = 1, run = 1; i < count; i++) {
        run = addresses[i] / unit == addresses[i - 1] / unit ? run + 1 : 1;
        pairs += (double)run - 1;
    }
    return pairs;
}

/* Two draws from N units meet with chance 1/N. The smallest unit with enough meetings assumes
 * least. */
static uint64_t by_meetings(const struct mp_sighting *sightings, size_t count, uint64_t line_size)
{
    MP_AUTOFREE uint64_t *addresses = sorted_addresses(sightings, count);
    uint64_t span = addresses[count - 1] - addresses[0] + line_size;
    double all = (double)count * (double)(count - 1) / 2, size = (double)span;
    for (uint64_t unit = line_size; unit < span; unit *= 4) {
        double pairs = pairs_within(addresses, count, unit);
        if (pairs >= ENOUGH_PAIRS) {
            size = MP_MIN(size, all / pairs * (double)unit);
            break;
        }
    }
    return (uint64_t)size;
}

uint64_t mp_working_set(const struct mp_sighting *sightings, size_t count, uint64_t line_size)
{
    if (count < LEAST_SIGHTINGS)
        return 0;
    uint64_t whole = by_meetings(sightings, count, line_size);
    MP_AUTOFREE uint64_t *steps = mp_zalloc(count, sizeof(*steps));
    double distance = 0, time = 0;
    for (size_t i = 1; i < count; i++) {
        uint64_t a = sightings[i - 1].address, b = sightings[i].address;
        steps[i - 1] = a < b ? b - a : a - b;
    }
    qsort(steps, count - 1, sizeof(*steps), by_value);
    for (size_t i = 0; i < count; i++)
        time += (double)sightings[i].weight / (double)count;
    distance = (double)steps[(count - 1) / 2];
    /* Between random draws from a range, the median step is 0.29 of it. Much less shows a moving
     * window. */
    double window = MP_MAX(distance / 0.29, (double)line_size);
    if (window * 4 > (double)whole)
        return whole;
    double per_line = time * (double)line_size / MP_MAX(distance, 1);
    return per_line <= ONE_USE ? whole : per_line >= MANY_USES ? (uint64_t)window : 0;
}

bool mp_split_hot_pages(const struct mp_sighting *sightings, size_t count, bool *hot)
{
    MP_AUTOFREE uint64_t *addresses = sorted_addresses(sightings, count);
    size_t lone = 0, busy = 0;
    for (size_t i = 0; i < count; i++) {
        size_t low = 0, high = count, neighbours = 0;
        uint64_t page = sightings[i].address / PAGE;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (addresses[middle] / PAGE < page)
                low = middle + 1;
            else
                high = middle;
        }
        while (low + neighbours < count && addresses[low + neighbours] / PAGE == page &&
               neighbours <= HOT_PAGE_SIGHTINGS)
            neighbours++;
        hot[i] = neighbours > HOT_PAGE_SIGHTINGS;
        lone += neighbours == 1;
        busy += hot[i];
    }
    /* An even spread that gives a page this many sightings leaves few of them alone, and few in
     * between is no accident. */
    return busy >= LEAST_SIGHTINGS && lone >= LEAST_SIGHTINGS && (count - lone - busy) * 3 < lone &&
           busy * 3 > count - lone - busy;
}

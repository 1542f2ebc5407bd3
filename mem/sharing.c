#include "mem/sharing.h"

#include "mem/constants.h"

#include <math.h>

void mp_meetings_add(struct mp_meetings *sum, const struct mp_meetings *other)
{
    for (int i = 0; i < MP_CLOSENESS_COUNT; i++) {
        sum->at[i].found += other->at[i].found;
        sum->at[i].expected += other->at[i].expected;
    }
}

/*
 * Rivals are found on shared bytes as often as expected, and on a core's own bytes never. Meetings
 * at any time of the run can show only the latter, since the bytes may have changed owner.
 */
struct mp_judgement mp_meetings_judge(const struct mp_meetings *meetings)
{
    double found = 0, expected = 0;
    for (enum mp_closeness i = 0; i < MP_CLOSENESS_COUNT; i++) {
        found += meetings->at[i].found;
        expected += meetings->at[i].expected;
        const struct mp_interval count = mp_count_interval(found);
        if (2 * found >= expected && found >= MP_WITNESSES &&
            count.low > (1 - MP_EXCLUSIVE) * expected && i != MP_IN_RUN)
            return (struct mp_judgement){MP_TRUE_SHARING, i};
        if (2 * found < expected && count.high < MP_EXCLUSIVE * expected)
            return (struct mp_judgement){MP_FALSE_SHARING, i};
    }
    return (struct mp_judgement){MP_UNPROVEN, MP_CLOSENESS_COUNT};
}

double mp_meetings_exclusion(const struct mp_meetings *meetings)
{
    double found = 0, limit = 0, most = 0;
    for (int i = 0; i < MP_CLOSENESS_COUNT; i++) {
        found += meetings->at[i].found;
        limit += meetings->at[i].expected * MP_EXCLUSIVE;
        if (found < limit)
            most = fmax(most, (limit - found) / sqrt(limit));
    }
    return most;
}

struct mp_interval mp_false_fraction(const double *costs)
{
    double known = costs[MP_FALSE_SHARING] + costs[MP_TRUE_SHARING],
           all = known + costs[MP_UNPROVEN];
    if (known <= 0)
        return (struct mp_interval){0.5, 0, 1};
    return (struct mp_interval){costs[MP_FALSE_SHARING] / known, costs[MP_FALSE_SHARING] / all,
                                1 - costs[MP_TRUE_SHARING] / all};
}

enum mp_verdict mp_verdict_of(struct mp_interval false_fraction)
{
    if (2 * (false_fraction.high - false_fraction.low) > 1)
        return MP_UNPROVEN;
    return false_fraction.estimate > 1 - MP_MINOR_KIND ? MP_FALSE_SHARING
           : false_fraction.estimate < MP_MINOR_KIND   ? MP_TRUE_SHARING
                                                       : MP_MIXED;
}

const char *mp_verdict_name(enum mp_verdict verdict)
{
    static const char *const names[] = {"unproven", "false-sharing", "true-sharing", "mixed"};
    return names[verdict];
}

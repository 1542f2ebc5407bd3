#include "output/differences.h"

const char *const mp_side_names[MP_SIDES] = {"old", "new"};

const struct mp_access *mp_hottest_access(const struct mp_finding *finding)
{
    const struct mp_access *best = finding->accesses;
    for (size_t i = 0; i < finding->access_count; i++)
        best = finding->accesses[i].samples > best->samples ? &finding->accesses[i] : best;
    return best;
}

const char *mp_access_function(const struct mp_access *access)
{
    const char *function = access->caller ? access->caller : access->symbol;
    return function ? function : access->dso ? access->dso : "";
}

void mp_count_changes(const struct mp_diff *diff, size_t *counts)
{
    mp_vec_each (difference, &diff->differences)
        counts[difference->change]++;
}

const struct mp_hotspot *mp_latest_hotspot(const struct mp_difference *difference)
{
    return difference->sides[difference->sides[MP_NEW].hotspot ? MP_NEW : MP_OLD].hotspot;
}

/* Samples grouped by sort keys. */
#pragma once

#include "analysis/keys.h"

enum { MP_MAX_KEYS = 24 };

struct mp_report_options {
    size_t key_count;
    const struct mp_key *keys[MP_MAX_KEYS];
    double least_share;
};

struct mp_row {
    uint32_t group;
    const uint64_t *values; /* one for each key */
    uint64_t samples;
    uint64_t weight;  /* by the profile's measure */
    uint64_t latency; /* as sampled */
    double share;     /* of its event */
};

struct mp_group_total {
    uint64_t samples, weight, latency;
};

struct mp_report {
    struct mp_profile *profile;
    struct mp_report_options options;
    struct mp_group_total *groups; /* parallel to the profile's */
    size_t row_count;

    struct mp_table table;
    struct mp_ranked *order;
};

/* `report` needs mp_report_deinit() even on failure. */
struct mp_error *mp_report_build(struct mp_profile *profile,
                                 const struct mp_report_options *options, struct mp_report *report);
void mp_report_deinit(struct mp_report *report);

/* Event by event, and the heaviest first. */
struct mp_row mp_report_row(const struct mp_report *report, size_t index);

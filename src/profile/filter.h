/* Narrows a profile to some of its samples. */
#pragma once

#include "profile/profile.h"

/* An empty list or a zero lets everything through. The caller keeps the lists. */
struct mp_filter {
    const uint32_t *pids, *tids;
    size_t pid_count, tid_count;
    const struct mp_cpuset *cpus;
    mp_texts comms, dsos, symbols;
    enum mp_op ops;
    uint64_t from, until;

    mp_bytes site_verdicts; /* by site: 0 if not yet judged */
};

/* The filter must outlive the profile's passes. */
void mp_filter_attach(struct mp_filter *filter, struct mp_profile *profile);
void mp_filter_deinit(struct mp_filter *filter);

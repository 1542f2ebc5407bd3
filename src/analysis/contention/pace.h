/*
 * The pace of a thread in a trial: how long the work that it did beside its rivals would have taken
 * it alone.
 */
#pragma once

#include "analysis/contention/trials.h"

enum mp_pace_state {
    MP_PACE_UNSEEN, /* nothing counted the thread's work */
    MP_PACE_WAITED, /* alone, it slept, spun or got nothing done */
    MP_PACE_KNOWN,
    MP_PACE_STATES
};

struct mp_pace {
    enum mp_pace_state state;
    uint64_t counted;       /* the trial's steps in which its work was counted */
    double together, alone; /* work in a nanosecond */
    uint32_t phase; /* trials of one thread at the same work have one, and pool their paces alone */
};

struct mp_paces {
    struct mp_pace *at; /* one for each trial */
    size_t phases;
};

struct mp_paces mp_find_paces(const struct mp_trials *trials);
void mp_paces_deinit(struct mp_paces *paces);

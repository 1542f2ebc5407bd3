/* The checks of `memprof doctor`: what this machine can sample, what limits that, and the cure. */
#pragma once

#include "record/plan.h"

enum mp_health {
    MP_HEALTH_OK,
    MP_HEALTH_ABSENT, /* the machine lacks it */
    MP_HEALTH_DENIED, /* the machine has it, but we may not use it */
    MP_HEALTH_LIMITED,
};

struct mp_check {
    const char *name;
    enum mp_health health;
    const char *detail, *remedy; /* the latter may be NULL */
};

struct mp_diagnosis {
    MP_VEC(struct mp_check) checks;
    const char *engine; /* the one that record would use, or NULL */

    /* The result of recording the built-in workload, for the caller to fill in. */
    bool tested, found;
    const char *outcome;

    struct mp_arena arena; /* owns the texts that are not static */
};

/* Opens each engine on this process. The caller needs mp_diagnosis_deinit(). */
void mp_diagnose(const struct mp_record_options *options, struct mp_diagnosis *diagnosis);
void mp_diagnosis_deinit(struct mp_diagnosis *diagnosis);
const char *mp_health_name(enum mp_health health);

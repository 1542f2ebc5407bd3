/* What this machine can sample, why not more, and the remedy. */
#pragma once

#include "record/plan.h"

enum mp_health {
    MP_HEALTH_OK,
    MP_HEALTH_ABSENT, /* the machine cannot */
    MP_HEALTH_DENIED, /* it can, and we may not */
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

    /* Of the built-in workload, for the caller to fill in. */
    bool tested, found;
    const char *outcome;
    struct mp_arena arena;
};

void mp_diagnose(const struct mp_record_options *options, struct mp_diagnosis *diagnosis);
void mp_diagnosis_deinit(struct mp_diagnosis *diagnosis);
const char *mp_health_name(enum mp_health health);

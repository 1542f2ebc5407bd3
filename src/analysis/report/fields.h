/* Output fields: what a report sums up for each row, beside its samples and weight. */
#pragma once

#include "profile/step.h"

enum mp_field_kind {
    MP_SHARE_OF_EVENT,
    MP_SHARE_OF_ROW,
    MP_PLAIN_SUM,
    MP_ROW_SHARE, /* these two need no counter */
    MP_ROW_SAMPLES,
};

struct mp_field {
    const char *name;
    enum mp_field_kind kind;
    size_t count; /* of counters, and so of columns */
    void (*add)(const struct mp_step *step, uint64_t *counters);
    const char *const *parts; /* their names, if there are several */
    bool children;            /* the report counts it, along the call chains */
    uint64_t needs;           /* as a key's */
};

extern const struct mp_field mp_fields[];
extern const size_t mp_field_count;

/* In any letter case. NULL if there is none. The first takes the start of a name too. */
const struct mp_field *mp_field_guess(const char *name);
const struct mp_field *mp_field_find(const char *name);

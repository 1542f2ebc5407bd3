/* Output fields: the sums that a report keeps for each row, besides its samples and weight. */
#pragma once

#include "profile/step.h"

enum mp_field_kind {
    MP_SHARE_OF_EVENT,
    MP_SHARE_OF_ROW,
    MP_PLAIN_SUM,
    MP_ROW_SHARE, /* this and the next need no counter */
    MP_ROW_SAMPLES,
};

struct mp_field {
    const char *name;
    enum mp_field_kind kind;
    size_t count; /* of counters, and so of columns */
    void (*add)(const struct mp_step *step, uint64_t *counters);
    const char *const *parts; /* the names of the columns, if there are several */
    bool children;            /* the report itself sums it, along the call chains */
    uint64_t needs;           /* as in struct mp_key */
};

extern const struct mp_field mp_fields[];
extern const size_t mp_field_count;

/* Both ignore case, and give NULL for an unknown name. mp_field_guess() also takes a prefix. */
const struct mp_field *mp_field_guess(const char *name);
const struct mp_field *mp_field_find(const char *name);

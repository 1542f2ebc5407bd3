/* The sort keys that name data. */
#pragma once

#include "analysis/report/key_context.h"

enum mp_data_aspect {
    MP_DATA_NAME,
    MP_DATA_MEMBER,
    MP_DATA_OBJECT,
    MP_DATA_TYPE,
    MP_DATA_TYPE_OFFSET,
    MP_DATA_TYPE_LINE,
    MP_DATA_SITE,
    MP_DATA_ASPECTS
};

/* One aspect of the sample's data, as a pointer to a text. Equal texts have the same pointer. */
uint64_t mp_data_aspect(struct mp_key_context *context, const struct mp_step *step,
                        enum mp_data_aspect aspect);

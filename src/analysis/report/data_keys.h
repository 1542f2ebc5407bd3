/* The sort keys that name data. */
#pragma once

#include "analysis/report/key_context.h"

enum mp_data_aspect {
    MP_DATA_NAME,
    MP_DATA_OBJECT,
    MP_DATA_TYPE,
    MP_DATA_TYPE_OFFSET,
    MP_DATA_TYPE_LINE,
    MP_DATA_SITE,
    MP_DATA_ASPECTS
};

/* Gives a text that is the same pointer whenever it is the same text. */
uint64_t mp_data_aspect(struct mp_key_context *context, const struct mp_step *step,
                        enum mp_data_aspect aspect);

/* What a fix would save, or why that is not known. */
#pragma once

#include "mem/interval.h"

/* Whether experiments gave a figure, or else why not. */
enum mp_gain_state {
    MP_GAIN_UNMEASURED, /* the recording was made without --measure */
    MP_GAIN_MEASURED,
    MP_GAIN_WAITS,
    MP_GAIN_NO_PROGRESS,
    MP_GAIN_UNMET, /* too few experiments fell in the time of this bug */
    MP_GAIN_TOO_SHORT,
    MP_GAIN_FORBIDDEN,
    MP_GAIN_NO_SIGNAL,
    MP_GAIN_NO_MEANS,
    MP_GAIN_FILTERED,
    MP_GAIN_TWO_LINES,
    MP_GAIN_STATES
};

/* What the program would save, as a share of the total, with an interval that holds about 90%. */
struct mp_gain {
    enum mp_gain_state state;
    struct mp_interval share;
};

/* Why there is no figure, in a few words that do not change; or NULL if there is one. */
const char *mp_gain_reason(struct mp_gain gain);

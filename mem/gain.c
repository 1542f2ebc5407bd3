#include "mem/gain.h"

const char *mp_gain_reason(struct mp_gain gain)
{
    static const char *const reasons[MP_GAIN_STATES] = {
        [MP_GAIN_UNMEASURED] = "it was recorded without --measure",
        [MP_GAIN_WAITS] = "the threads wait for each other",
        [MP_GAIN_NO_PROGRESS] = "the threads' progress cannot be seen",
        [MP_GAIN_UNMET] = "too few experiments met it",
        [MP_GAIN_TOO_SHORT] = "threads ran side by side too briefly for experiments",
        [MP_GAIN_FORBIDDEN] = "the threads could not be paused",
        [MP_GAIN_NO_SIGNAL] = "a thread blocks every signal that could pause it",
        [MP_GAIN_NO_MEANS] = "the recorder lacked descriptors or locked memory for experiments",
        [MP_GAIN_FILTERED] = "experiments cannot be filtered",
        [MP_GAIN_TWO_LINES] = "pairs of lines are not measured",
    };
    return reasons[gain.state];
}

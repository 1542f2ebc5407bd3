/* Three cases of false sharing in one program. By cost they rank: worst, middle, least. */
#include "harness.h"

#include <stdatomic.h>

struct counter {
    PADDED_IN_TWIN atomic_long value;
};

/* Neither the order of their names nor that of their addresses gives the ranking away. */
ISOLATED struct counter middle[MAX_THREADS];
ISOLATED struct counter worst[MAX_THREADS];
ISOLATED struct counter least[MAX_THREADS];

static long worker(int id)
{
    uint64_t state = id + 1;
    long ops = 0;

    for (; running(); ops++) {
        state = scramble(state);

        unsigned percentile = state % 100;

        if (percentile < 76)
            atomic_fetch_add(&worst[id].value, 1);
        else if (percentile < 95)
            atomic_fetch_add(&middle[id].value, 1);
        else
            atomic_fetch_add(&least[id].value, 1);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

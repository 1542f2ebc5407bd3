/* Three cases of false sharing, one after another. The shortest phase lasts a tenth of a second. */
#include "harness.h"

#include <stdatomic.h>

#define TENTH 100000000

struct counter {
    PADDED_IN_TWIN atomic_long value;
};

ISOLATED struct counter least[MAX_THREADS];
ISOLATED struct counter worst[MAX_THREADS];
ISOLATED struct counter middle[MAX_THREADS];

static long worker(int id)
{
    long ops = 0;

    for (; running(); ops++) {
        int64_t tenth = now_ns() / TENTH % 7;
        struct counter *counters = tenth < 2 ? middle : tenth < 3 ? least : worst;

        for (int i = 0; i < 1000; i++)
            atomic_fetch_add(&counters[id].value, 1);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

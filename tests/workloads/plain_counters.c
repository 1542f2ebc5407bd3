/* False sharing: each thread has its own plain counter, and the counters are neighbours. */
#include "harness.h"

struct counter {
    PADDED_IN_TWIN volatile long value;
};

ISOLATED struct counter shared[MAX_THREADS];

static long worker(int id)
{
    while (running())
        shared[id].value++;
    return shared[id].value;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

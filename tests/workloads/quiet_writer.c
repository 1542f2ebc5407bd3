/*
 * False sharing with a writer that is hardly ever sampled: it computes, and now and then stores its
 * progress, which retires without a stall. The busy readers of the next field pay for it.
 */
#include "harness.h"

ISOLATED struct {
    volatile long limit;
    PADDED_IN_TWIN volatile long progress;
} shared = {.limit = 1000};

static long writer(void)
{
    uint64_t state = 1;
    long ops = 0;

    for (; running(); ops++) {
        for (int i = 0; i < 24; i++)
            state = scramble(state);
        keep(state);
        shared.progress = ops;
    }
    return ops;
}

static long reader(void)
{
    long ops = 0, level = 0;

    for (; running(); ops++)
        level = (level + ops) & shared.limit;
    keep(level);
    return ops;
}

static long worker(int id)
{
    return id == 0 ? writer() : reader();
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

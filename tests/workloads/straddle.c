/*
 * False sharing through an access that straddles two lines. The first worker's packed field starts
 * on a line that nobody else uses, and ends on the line that holds the other workers' counters.
 */
#include "harness.h"

struct __attribute__((packed)) record {
    char name[LINE_SIZE - 4];
    volatile uint64_t sequence;
};

struct counter {
    PADDED_IN_TWIN volatile uint32_t value;
};

ISOLATED struct {
    struct record record;
    struct counter counters[MAX_THREADS];
} shared;

static long worker(int id)
{
    long ops = 0;

    if (id == 0) {
        for (; running(); ops++)
            shared.record.sequence++;
    } else {
        for (; running(); ops++)
            shared.counters[id].value++;
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

/*
 * False sharing by a plain store, whose stall lands on later stack stores once they have filled the
 * store buffer. -DCALLEE puts the stack stores in a function that is not inlined.
 */
#include "harness.h"

#define WORDS 64

#ifdef CALLEE
#define INLINING __attribute__((noinline))
#else
#define INLINING inline __attribute__((always_inline))
#endif

struct status {
    PADDED_IN_TWIN volatile long last_job;
};

ISOLATED struct status shared[MAX_THREADS];

static INLINING void build_message(long job)
{
    long message[WORDS];

    for (int i = 0; i < WORDS; i++)
        message[i] = job + i;
    keep(message);
}

static long worker(int id)
{
    long ops = 0;

    for (; running(); ops++) {
        shared[id].last_job = ops;
        build_message(ops);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

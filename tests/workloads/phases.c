/* Nothing to report: threads update neighbouring fields, but in turns of -DPHASE_MS each. */
#include "harness.h"
#include "turns.h"

#include <stdatomic.h>

#ifndef PHASE_MS
#define PHASE_MS 20
#endif

struct counter {
    PADDED_IN_TWIN atomic_long value;
};

ISOLATED struct counter shared[MAX_THREADS];

static long worker(int id)
{
    long ops = 0;

    while (turn_wait(id)) {
        int64_t end = now_ns() + PHASE_MS * 1000000;

        for (; running() && now_ns() < end; ops++) {
            for (int i = 0; i < 1000; i++)
                atomic_fetch_add(&shared[id].value, 1);
        }
        turn_pass(id);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    turns_init();
    harness_run(worker);
}

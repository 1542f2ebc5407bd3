/*
 * False sharing that stalls only calls: a function pointer lies beside the first worker's plain
 * counter. With -DTAIL, the callers reach the hook by a jump through it.
 */
#include "harness.h"

static __attribute__((noinline)) uint64_t hash(uint64_t state)
{
    for (int i = 0; i < 4; i++)
        state = scramble(state);
    return state;
}

ISOLATED struct {
    uint64_t (*hook)(uint64_t);
    PADDED_IN_TWIN volatile long ticks;
} shared;

#ifdef TAIL
__attribute__((noinline))
#endif
static uint64_t
apply(uint64_t state)
{
    return shared.hook(state);
}

static long worker(int id)
{
    uint64_t state = id + 1;
    long ops = 0;

    for (; running(); ops++) {
        if (id) {
            state = apply(state);
        } else {
            state = hash(state);
            shared.ticks = ops;
        }
    }
    keep(state);
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    shared.hook = hash;
    keep(&shared);
    harness_run(worker);
}

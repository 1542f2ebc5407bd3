/*
 * False sharing in an array that every thread scans, and in whose elements each also writes a
 * member of its own. The twin moves that member out, and keeps the array dense.
 */
#include "harness.h"

#define PEERS 32

struct peer {
    volatile int weight;
    volatile int heartbeat;
};

ISOLATED struct peer shared[PEERS];
ISOLATED struct {
    ISOLATED volatile int value;
} heartbeats[PEERS];

static long worker(int id)
{
    int own = id * 11 % PEERS;
    uint64_t state = id + 1;
    long ops = 0;

    for (; running(); ops++) {
        for (int i = 0; i < PEERS; i++)
            state += shared[i].weight;
        for (int i = 0; i < 8; i++)
            state = scramble(state);
#ifdef PADDED
        heartbeats[own].value = (int)state;
#else
        shared[own].heartbeat = (int)state;
#endif
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    harness_run(worker);
}

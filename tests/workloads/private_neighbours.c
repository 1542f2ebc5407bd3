/*
 * Nothing to report: the threads' connections alternate in the heap, but each has whole lines.
 * Each thread writes another member, as if they all shared one array.
 */
#include "harness.h"

#include <stdatomic.h>

#define CONNECTIONS 400

struct connection {
    _Alignas(LINE_SIZE) atomic_long counters[MAX_THREADS];
};

static struct connection *connections[MAX_THREADS][CONNECTIONS];

static long worker(int id)
{
    uint64_t state = id + 1;
    long ops = 0;

    for (; running(); ops++) {
        state = scramble(state);
        atomic_fetch_add(&connections[id][state % CONNECTIONS]->counters[id], 1);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    for (int i = 0; i < CONNECTIONS; i++) {
        for (int id = 0; id < harness.threads; id++) {
            connections[id][i] = aligned_alloc(LINE_SIZE, sizeof(struct connection));
            require(connections[id][i] != NULL, "aligned_alloc");
            memset(connections[id][i], 0, sizeof(struct connection));
        }
    }
    harness_run(worker);
}

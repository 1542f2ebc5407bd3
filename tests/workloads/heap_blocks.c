/* False sharing: pairs of threads own small heap blocks that malloc put on one line. */
#include "harness.h"

#include <stdatomic.h>

struct session {
    atomic_long requests;
#ifdef PADDED
    char padding[PAD_SIZE];
#endif
};

static struct session *sessions[MAX_THREADS];

static struct session *session_new(void)
{
    struct session *session = malloc(sizeof *session);

    require(session != NULL, "malloc");
    atomic_init(&session->requests, 0);
    return session;
}

/* Allocates until two successive blocks share a line. The rejects stay, to move the heap on. */
static void allocate_pair(struct session **pair)
{
    pair[1] = session_new();
    for (int tries = 0; tries < 100; tries++) {
        pair[0] = pair[1];
        pair[1] = session_new();
#ifdef PADDED
        return;
#endif
        if ((uintptr_t)pair[0] / LINE_SIZE == (uintptr_t)pair[1] / LINE_SIZE)
            return;
    }
}

static long worker(int id)
{
    struct session *session = sessions[id];
    long ops = 0;

    for (; running(); ops++)
        atomic_fetch_add(&session->requests, 1);
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    for (int id = 0; id < harness.threads; id += 2)
        allocate_pair(&sessions[id]);
    harness_run(worker);
}

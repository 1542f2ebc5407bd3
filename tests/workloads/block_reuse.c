/* Nothing to report: a thread frees a heap block, and the next gets it and uses another field. */
#include "harness.h"
#include "turns.h"

#include <malloc.h>
#include <stdatomic.h>

#define JOB_NS 5000000

struct job {
    atomic_long steps[MAX_THREADS];
    char buffer[2048]; /* too large for malloc's per-thread cache */
};

static long worker(int id)
{
    long ops = 0;

    while (turn_wait(id)) {
        struct job *job = calloc(1, sizeof *job);
        int64_t end = now_ns() + JOB_NS;

        require(job != NULL, "calloc");
        keep(job);
        for (; running() && now_ns() < end; ops++) {
            for (int i = 0; i < 1000; i++)
                atomic_fetch_add(&job->steps[id], 1);
        }
        free(job);
        turn_pass(id);
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    /* With an arena each, the threads would never get each other's blocks. */
    mallopt(M_ARENA_MAX, 1);
    turns_init();
    harness_run(worker);
}

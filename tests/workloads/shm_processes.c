/* False sharing between processes, which map one shared memory object at different addresses. */
#include "harness.h"

#include <stdatomic.h>

struct slot {
    PADDED_IN_TWIN atomic_long requests;
};

static int scoreboard_fd;
static long page_size;

/* One reserved page for each worker, so that no two map the object at the same address. */
static char *window;

static long worker(int id)
{
    struct slot *slots = mmap(window + id * page_size, page_size, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_FIXED, scoreboard_fd, 0);
    long ops = 0;

    require(slots != MAP_FAILED, "mmap");
    for (; running(); ops++)
        atomic_fetch_add(&slots[id].requests, 1);
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    page_size = sysconf(_SC_PAGESIZE);
    scoreboard_fd = memfd_create("scoreboard", 0);
    require(scoreboard_fd >= 0 && ftruncate(scoreboard_fd, page_size) == 0, "memfd_create");
    window = mmap(NULL, MAX_THREADS * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(window != MAP_FAILED, "mmap");
    harness_run_processes(worker);
}

/* False sharing between processes that each map one object twice, and write through different
 * views. */
#include "harness.h"

struct cursor {
    PADDED_IN_TWIN volatile long position;
};

static struct cursor *views[2];

static long worker(int id)
{
    struct cursor *own = &views[id % 2][id];
    long ops = 0;

    for (; running(); ops++) {
        own->position = ops;
        __sync_synchronize();
    }
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    long size = sysconf(_SC_PAGESIZE);
    int ring = memfd_create("ring", 0);

    require(ring >= 0 && ftruncate(ring, size) == 0, "memfd_create");
    for (int i = 0; i < 2; i++) {
        views[i] = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0);
        require(views[i] != MAP_FAILED, "mmap");
    }
    harness_run_processes(worker);
}

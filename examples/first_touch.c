/*
 * Bad NUMA placement: the main thread fills a grid, so the kernel puts every page on its node, and
 * the workers on other nodes reach their parts remotely. first_touch_fixed.c has the fix.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CELLS_EACH (2L << 20)
#define ROW 512
#define HUGE_PAGE (2L << 20)
#define SECONDS 1.5

struct worker {
    pthread_t thread;
    int cpu;
    long *cells, sweeps;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void run_on(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
}

static void fill(long *cells, long count)
{
    for (long i = 0; i < count; i++)
        cells[i] = i;
}

static void *work(void *arg)
{
    struct worker *worker = arg;
    long *cells = worker->cells;
    run_on(worker->cpu);
    for (double end = now() + SECONDS; now() < end; worker->sweeps++)
        for (long row = 0; row < CELLS_EACH; row += ROW)
            memcpy(cells + row, cells + (row + CELLS_EACH / 2) % CELLS_EACH, ROW * sizeof(*cells));
    return NULL;
}

int main(void)
{
    static struct worker workers[CPU_SETSIZE];
    cpu_set_t allowed;
    long count = 0, sweeps = 0;

    sched_getaffinity(0, sizeof(allowed), &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            workers[count++].cpu = cpu;
    run_on(workers[0].cpu);
    long *grid = aligned_alloc(HUGE_PAGE, count * CELLS_EACH * sizeof(*grid));
    if (!grid)
        return 1;
    fill(grid, count * CELLS_EACH);
    for (long i = 0; i < count; i++) {
        workers[i].cells = grid + i * CELLS_EACH;
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
            return 1;
    }
    for (long i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        sweeps += workers[i].sweeps;
    }
    printf("%ld workers made %ld sweeps\n", count, sweeps);
}

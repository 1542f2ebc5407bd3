/*
 * False sharing in an array of per-thread structs, shaped like Phoenix's linear_regression. The
 * array does not start on a line boundary, so one thread's sums share a line with the next thread's
 * inputs, which that thread only reads. At -O0 it reads them with a load that overwrites its base.
 */
#include "harness.h"

#define POINTS 1024

struct point {
    signed char x, y;
};

struct task {
    PADDED_IN_TWIN long id;
    const struct point *points;
    long count;
    long sum_x, sum_y, sum_xx, sum_yy, sum_xy;
};

ISOLATED struct {
    long header[5];
    struct task tasks[MAX_THREADS];
} shared;

static ISOLATED struct point points[POINTS];

static void accumulate(struct task *task)
{
    for (long i = 0; i < task->count; i++) {
        task->sum_x += task->points[i].x;
        task->sum_xx += task->points[i].x * task->points[i].x;
        task->sum_y += task->points[i].y;
        task->sum_yy += task->points[i].y * task->points[i].y;
        task->sum_xy += task->points[i].x * task->points[i].y;
    }
}

static long worker(int id)
{
    long ops = 0;

    for (; running(); ops++)
        accumulate(&shared.tasks[id]);
    return ops;
}

int main(int argc, char **argv)
{
    harness_init(argc, argv);
    for (int i = 0; i < POINTS; i++)
        points[i] = (struct point){i % 100, i % 37};
    for (int id = 0; id < harness.threads; id++)
        shared.tasks[id] = (struct task){.id = id, .points = points, .count = POINTS};
    harness_run(worker);
}

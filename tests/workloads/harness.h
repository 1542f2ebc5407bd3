/*
 * Runs a workload's workers for a fixed wall time. For C and C++; include it first.
 *
 *     PROG [SECONDS] [THREADS] [pin]        defaults: 0.5, 2, unpinned
 *
 * prints "ops N1 N2 ...", each worker's completed iterations. -DPADDED builds the fixed twin.
 * While the workers run, the harness writes nothing, so it adds no sharing of its own.
 */
#ifndef WORKLOADS_HARNESS_H
#define WORKLOADS_HARNESS_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 8
#define LINE_SIZE 64

/* Two lines, because some prefetchers fetch lines in pairs. */
#define PAD_SIZE 128
#define ISOLATED __attribute__((aligned(PAD_SIZE)))

/* Marks the field that the fix moves away from its neighbours. */
#ifdef PADDED
#define PADDED_IN_TWIN ISOLATED
#else
#define PADDED_IN_TWIN
#endif

/* Loops while running(), and returns the number of iterations it completed. */
typedef long worker_fn(int id);

static struct {
    ISOLATED volatile sig_atomic_t stop;
    ISOLATED double seconds;
    int threads;
    bool pin;
    cpu_set_t cpus;
    worker_fn *worker;
    ISOLATED long ops[MAX_THREADS];
} harness;

/* A macro, so that an unoptimised loop makes no call. */
#define running() (!harness.stop)

static inline void require(bool ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "%s: %s failed\n", program_invocation_short_name, what);
        exit(1);
    }
}

static inline int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Private work: a few dependent cycles that touch no shared memory. */
static inline uint64_t scramble(uint64_t x)
{
    x ^= x << 13;
    x ^= x >> 7;
    return x ^ (x << 17);
}

/* Makes the compiler produce the value, and finish any stores to memory that it points to. */
#define keep(value) __asm__ volatile("" : : "r"(value) : "memory")

static inline void harness_init(int argc, char **argv)
{
    harness.seconds = argc > 1 ? atof(argv[1]) : 0.5;
    harness.threads = argc > 2 ? atoi(argv[2]) : 2;
    harness.pin = argc > 3;
    if (!(harness.seconds > 0) || harness.threads < 1 || harness.threads > MAX_THREADS ||
        argc > 4 || (harness.pin && strcmp(argv[3], "pin") != 0)) {
        fprintf(stderr, "usage: %s [SECONDS] [THREADS, 1 to %d] [pin]\n", argv[0], MAX_THREADS);
        exit(2);
    }
    require(sched_getaffinity(0, sizeof harness.cpus, &harness.cpus) == 0, "sched_getaffinity");
}

/* A set that holds only the n-th allowed CPU, modulo their number. */
static inline cpu_set_t harness_nth_cpu(int n)
{
    cpu_set_t one;
    int cpu = 0;

    n %= CPU_COUNT(&harness.cpus);
    while (!CPU_ISSET(cpu, &harness.cpus) || n-- > 0)
        cpu++;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    return one;
}

/*
 * Moves the calling worker to its CPU. An unpinned worker starts there too, and is then set free:
 * the scheduler can leave two new threads on one CPU for longer than a short run lasts.
 */
static inline void harness_place(int id)
{
    cpu_set_t one = harness_nth_cpu(id);

    require(sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
    if (!harness.pin)
        require(sched_setaffinity(0, sizeof one, &harness.cpus) == 0, "sched_setaffinity");
}

static inline void harness_sleep_then_stop(void)
{
    time_t whole = (time_t)harness.seconds;
    struct timespec left = {whole, (long)((harness.seconds - whole) * 1e9)};

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
    harness.stop = 1;
}

static inline void harness_report(const long *ops)
{
    printf("ops");
    for (int id = 0; id < harness.threads; id++)
        printf(" %ld", ops[id]);
    printf("\n");
}

static inline void *harness_thread(void *arg)
{
    int id = (int)(intptr_t)arg;

    harness_place(id);
    harness.ops[id] = harness.worker(id);
    return NULL;
}

/* Runs each worker in a thread. */
static inline void harness_run(worker_fn *worker)
{
    pthread_t threads[MAX_THREADS] = {0};

    harness.worker = worker;
    for (intptr_t id = 0; id < harness.threads; id++)
        require(!pthread_create(&threads[id], NULL, harness_thread, (void *)id), "pthread_create");
    harness_sleep_then_stop();
    for (int id = 0; id < harness.threads; id++)
        pthread_join(threads[id], NULL);
    harness_report(harness.ops);
}

/* Runs one thread that starts and places its own workers, as with OpenMP, and fills harness.ops. */
static inline void harness_run_team(void *(*leader)(void *))
{
    pthread_t thread;

    require(!pthread_create(&thread, NULL, leader, NULL), "pthread_create");
    harness_sleep_then_stop();
    pthread_join(thread, NULL);
    harness_report(harness.ops);
}

static inline void harness_stop_on_signal(int number)
{
    (void)number;
    harness.stop = 1;
}

/* Runs each worker in a child process. */
static inline void harness_run_processes(worker_fn *worker)
{
    pid_t children[MAX_THREADS] = {0};
    long *ops = (long *)mmap(NULL, sizeof harness.ops, PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    require(ops != MAP_FAILED, "mmap");
    signal(SIGUSR1, harness_stop_on_signal);
    for (int id = 0; id < harness.threads; id++) {
        pid_t parent = getpid();

        children[id] = fork();
        require(children[id] >= 0, "fork");
        if (children[id] == 0) {
            /* A child must not spin for ever after its parent is killed. */
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (getppid() != parent)
                _exit(1);
            harness_place(id);
            ops[id] = worker(id);
            _exit(0);
        }
    }
    harness_sleep_then_stop();
    for (int id = 0; id < harness.threads; id++)
        kill(children[id], SIGUSR1);
    for (int id = 0; id < harness.threads; id++) {
        int status;

        require(waitpid(children[id], &status, 0) > 0 && status == 0, "a worker");
    }
    harness_report(ops);
}

#endif

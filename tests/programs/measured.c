/*
 * Two threads, or more, that share a line falsely, in ways that test --measure.
 *
 *     measured MODE SECONDS [THREADS]
 *
 * It fails if it notices anything: a signal, an interrupted call, or a wrong count. It prints
 * whether it was ever traced.
 */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum { MAX_THREADS = 8 };

_Alignas(128) atomic_long counters[MAX_THREADS];
_Alignas(128) static atomic_long arrivals;
_Alignas(128) static atomic_bool stop, noticed, traced;
_Alignas(128) static long threads;

static long count(atomic_long *own)
{
    long done = 0;
    for (; !stop; done++)
        ++*own;
    return done;
}

/* No register counts its work. */
static long in_place(atomic_long *own)
{
    while (!stop)
        ++*own;
    return *own;
}

/* Each round takes some microseconds, and ends at a barrier. */
static long in_step(atomic_long *own)
{
    for (long round = 1; !stop; round++) {
        for (int i = 0; i < 2000; i++)
            ++*own;
        for (arrivals++; arrivals < round * threads && !stop;)
            continue;
    }
    return *own;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A request lasts for a set time, since what a store costs depends on the host. */
__attribute__((noipa)) void serve_request(atomic_long *own, double length)
{
    const double end = seconds() + length;
    do
        ++*own;
    while (seconds() < end);
}

/* Requests take a millisecond, except that they take no time during the warm-up. */
static long serve(atomic_long *own, double warm_up)
{
    const double warm_at = seconds() + warm_up;
    while (!stop)
        serve_request(own, seconds() < warm_at ? 0 : 1e-3);
    return *own;
}

static long requests(atomic_long *own)
{
    return serve(own, 0.7);
}

static long quick_requests(atomic_long *own)
{
    return serve(own, 1e9);
}

/* Only the first thread serves requests. */
static long two_roles(atomic_long *own)
{
    return own == counters ? quick_requests(own) : count(own);
}

static bool is_traced(pid_t tid)
{
    char line[256];
    snprintf(line, sizeof(line), "/proc/self/task/%d/status", tid);
    FILE *status = fopen(line, "re");
    bool found = false;
    while (status && fgets(line, sizeof(line), status))
        found |= strncmp(line, "TracerPid:", 10) == 0 && atoi(line + 10);
    if (status)
        fclose(status);
    return found;
}

/* A stop by a signal would make epoll_wait() fail with EINTR. */
static long with_calls(atomic_long *own)
{
    const int fd = epoll_create1(0);
    long done = 0;
    for (int round = 0; !stop; round++) {
        struct epoll_event event;
        for (int i = 0; i < 20000; i++, done++)
            ++*own;
        if (epoll_pwait2(fd, &event, 1, &(struct timespec){0, 100000}, NULL) != 0)
            noticed = true;
        if (is_traced(gettid()))
            traced = true;
    }
    close(fd);
    return done;
}

/* It blocks all signals while it works, and takes them only while it waits. */
static long with_masks(atomic_long *own)
{
    const int fd = epoll_create1(0);
    sigset_t all, none;
    sigfillset(&all);
    long done = 0;
    while (!stop) {
        struct epoll_event event;
        pthread_sigmask(SIG_BLOCK, &all, &none);
        for (int i = 0; i < 20000; i++, done++)
            ++*own;
        if (epoll_pwait2(fd, &event, 1, &(struct timespec){0, 100000}, &none) != 0)
            noticed = true;
        pthread_sigmask(SIG_SETMASK, &none, NULL);
    }
    close(fd);
    return done;
}

/* As soon as the other thread is traced, this one starts a short run in the process's place. */
static long until_exec(atomic_long *own)
{
    static _Atomic pid_t tids[2];
    tids[own != counters] = gettid();
    while (!stop) {
        for (int i = 0; i < 20000; i++)
            ++*own;
        if (is_traced(tids[own == counters]))
            execl("/proc/self/exe", "measured", "count", "0.01", NULL);
    }
    noticed = true;
    return *own;
}

static long (*work)(atomic_long *own);

static void *worker(void *own)
{
    if (work(own) != *(atomic_long *)own)
        noticed = true;
    return NULL;
}

static void notice(int signal)
{
    (void)signal;
    noticed = true;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        long (*work)(atomic_long *own);
    } modes[] = {{"count", count},       {"in-place", in_place}, {"in-step", in_step},
                 {"requests", requests}, {"calls", with_calls},  {"handlers", with_calls},
                 {"masks", with_masks},  {"exec", until_exec},   {"quick", quick_requests},
                 {"roles", two_roles}};
    for (size_t i = 0; argc > 2 && i < sizeof(modes) / sizeof(*modes); i++)
        work = strcmp(argv[1], modes[i].name) == 0 ? modes[i].work : work;
    threads = argc > 3 ? atol(argv[3]) : 2;
    if (!work || threads > MAX_THREADS)
        return 2;
    for (int signal = 1; signal < SIGRTMAX && strcmp(argv[1], "handlers") == 0; signal++)
        sigaction(signal, &(struct sigaction){.sa_handler = notice}, NULL);

    pthread_t started[MAX_THREADS] = {0};
    for (long i = 0; i < threads; i++)
        pthread_create(&started[i], NULL, worker, &counters[i]);
    if (poll(&(struct pollfd){.fd = -1}, 1, (int)(1000 * atof(argv[2]))) != 0)
        noticed = true;
    stop = true;
    for (long i = 0; i < threads; i++)
        pthread_join(started[i], NULL);
    printf("%s, %s\n", noticed ? "harmed" : "unharmed", traced ? "traced" : "untraced");
    return noticed;
}

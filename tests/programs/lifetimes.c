/* lifetimes SCENE: threads and processes that end in awkward orders. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile long survivor;
static __thread volatile long own;

/* Counts until the thread has used 50 ms more of CPU time. */
static __attribute__((noipa)) void count(volatile long *counter)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (int i = 0; i < 1000000; i++)
            ++*counter;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 50000000);
}

static void run_thread(void *(*run)(void *), size_t stack_size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    if (pthread_create(&thread, &attributes, run, NULL) != 0)
        exit(1);
    pthread_join(thread, NULL);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void *outlive_many(void *unused)
{
    for (int batch = 0; batch < 8; batch++) {
        for (int i = 0; i < 200; i++)
            run_thread(do_nothing, 1 << 18);
        usleep(50000);
    }
    count(&survivor);
    return unused;
}

static void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

static void *call_exec(void *signals)
{
    int signal;
    puts("ready");
    fflush(stdout);
    sigwait(signals, &signal);
    execl("/proc/thread-self/exe", "lifetimes", "outlive", NULL);
    exit(1);
}

/* One of 100 threads calls exec, at SIGUSR1. */
static void exec_in_thread(void)
{
    pthread_t thread;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (int i = 1; i <= 100; i++)
        pthread_create(&thread, NULL, i < 100 ? wait_for_ever : call_exec, &signals);
    pthread_join(thread, NULL);
}

static void *count_own(void *unused)
{
    printf("%d\n", gettid());
    count(&own);
    usleep(300000); /* the recorder looks for the thread pointer while the thread lives */
    return unused;
}

/* It does this only with pid 2, as the first child in a pid namespace of its own. */
static void reuse_tid(void)
{
    for (size_t i = 0; i < 2; i++) {
        FILE *last = getpid() == 2 ? fopen("/proc/sys/kernel/ns_last_pid", "w") : NULL;
        if (!last || fputs("499", last) < 0 || fclose(last) != 0)
            exit(1);
        run_thread(count_own, 1 << (20 + 3 * i));
        usleep(100000);
    }
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    pthread_t thread;
    if (strcmp(scene, "main-ends-first") == 0) {
        pthread_create(&thread, NULL, outlive_many, NULL);
        pthread_exit(NULL);
    } else if (strcmp(scene, "thread-execs") == 0) {
        exec_in_thread();
    } else if (strcmp(scene, "reuse-tid") == 0) {
        reuse_tid();
    } else {
        outlive_many(NULL);
    }
}

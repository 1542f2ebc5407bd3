/*
 * Usage: service [IDLE_THREADS]. A process to attach to. It prints "ready", and obeys its input:
 * each 's' starts two threads that share a line falsely and prints their ids. It ends with its
 * input.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Alignas(128) long counters[16];
static pthread_barrier_t started;
static int tids[2];

static void move_to_allowed_cpu(long index)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && index-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof(one), &one);
}

__attribute__((noipa)) static void count_requests(long *counter)
{
    for (int i = 0; i < 100000; i++)
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

__attribute__((noipa)) static void serve(long *counter)
{
    for (;;)
        count_requests(counter);
}

static void *work(void *argument)
{
    long *counter = argument;
    move_to_allowed_cpu(counter - counters);
    tids[counter - counters] = gettid();
    pthread_barrier_wait(&started);
    serve(counter);
    return NULL;
}

static void *idle(void *argument)
{
    pause();
    return argument;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&started, NULL, 3);
    for (int count = argc > 1 ? atoi(argv[1]) : 0; count > 0; count--)
        if (pthread_create(&thread, &small, idle, NULL))
            return 1;
    setlinebuf(stdout);
    puts("ready");
    while (getchar() == 's') {
        for (int i = 0; i < 2; i++)
            pthread_create(&thread, &small, work, &counters[i]);
        pthread_barrier_wait(&started);
        printf("%d %d\n", tids[0], tids[1]);
    }
    return 0;
}

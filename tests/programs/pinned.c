/* Linked into a program, it gives each of its threads the next CPU. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

int create_pinned(pthread_t *thread, const pthread_attr_t *ignored, void *(*run)(void *),
                  void *argument) __asm__("pthread_create");

int create_pinned(pthread_t *thread, const pthread_attr_t *ignored, void *(*run)(void *),
                  void *argument)
{
    static int cpu = -1;
    cpu_set_t allowed, chosen;
    pthread_attr_t attributes;

    sched_getaffinity(0, sizeof(allowed), &allowed);
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    CPU_ZERO(&chosen);
    CPU_SET(cpu, &chosen);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof(chosen), &chosen);
    __typeof__(pthread_create) *create = (__typeof__(create))dlsym(RTLD_NEXT, "pthread_create");
    return create(thread, &attributes, run, argument);
}

/* Linked with --wrap=pthread_create, it gives each of a program's threads the next CPU. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *ignored, void *(*run)(void *),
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
    return __real_pthread_create(thread, &attributes, run, argument);
}

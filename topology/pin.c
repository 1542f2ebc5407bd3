#include "topology/pin.h"

#include "base/thread.h"
#include "topology/cpuset.h"

bool mp_start_thread_on(uint32_t cpu, pthread_t *thread, void *(*run)(void *), void *argument)
{
    struct mp_cpuset only = {0};
    mp_cpuset_add(&only, cpu);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    const bool started =
        !pthread_attr_setaffinity_np(&attributes, sizeof(only), (const cpu_set_t *)&only) &&
        mp_start_thread(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return started;
}

bool mp_move_to(uint32_t cpu)
{
    struct mp_cpuset only = {0};
    mp_cpuset_add(&only, cpu);
    return sched_setaffinity(0, sizeof(only), (const cpu_set_t *)&only) == 0;
}

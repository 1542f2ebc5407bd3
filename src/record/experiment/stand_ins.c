#include "record/experiment/stand_ins.h"

#include "base/clock.h"
#include "topology/pin.h"

#include <semaphore.h>
#include <stdatomic.h>

struct mp_stand_in {
    pthread_t thread;
    sem_t wake;
    _Atomic uint64_t until;
    atomic_bool quit;
};

static void compute(void)
{
    uint64_t a = 1, b = 2;
    for (int i = 0; i < 1000; i++) {
        a = a * 0x9e3779b97f4a7c15 + b;
        b ^= a >> 17;
        __asm__ volatile("" : "+r"(a), "+r"(b));
    }
}

static void *stand_in(void *argument)
{
    struct mp_stand_in *self = argument;
    if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) != 0)
        return NULL;
    while (!self->quit) {
        sem_wait(&self->wake);
        while (mp_now() < self->until)
            compute();
    }
    return NULL;
}

void mp_stand_in_prepare(struct mp_stand_ins *stand_ins, uint32_t cpu)
{
    while (stand_ins->by_cpu.count <= cpu)
        mp_vec_push(&stand_ins->by_cpu, NULL);
    if (stand_ins->by_cpu.at[cpu])
        return;
    struct mp_stand_in *created = mp_zalloc(1, sizeof(*created));
    sem_init(&created->wake, 0, 0);
    if (mp_start_thread_on(cpu, &created->thread, stand_in, created))
        stand_ins->by_cpu.at[cpu] = created;
    else
        free(created);
}

void mp_stand_in_until(const struct mp_stand_ins *stand_ins, uint32_t cpu, uint64_t time)
{
    struct mp_stand_in *own = stand_ins->by_cpu.at[cpu];
    if (!own)
        return;
    own->until = time;
    if (time)
        sem_post(&own->wake);
}

void mp_stand_ins_deinit(struct mp_stand_ins *stand_ins)
{
    mp_vec_each (each, &stand_ins->by_cpu) {
        if (!*each)
            continue;
        (*each)->quit = true;
        sem_post(&(*each)->wake);
        pthread_join((*each)->thread, NULL);
        sem_destroy(&(*each)->wake);
        free(*each);
    }
    mp_vec_deinit(&stand_ins->by_cpu);
}

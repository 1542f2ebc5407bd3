/* A sample as the contention analysis sees it. Both of its passes must see it alike. */
#pragma once

#include "mem/constants.h"
#include "profile/pass.h"

/* A locked load is the first half of an atomic update. */
static inline enum mp_op mp_effective_op(const struct mp_source *source)
{
    return source->locked ? MP_OP_MODIFY : source->op ? source->op : MP_OP_LOAD;
}

/* Where no CPU was recorded, each thread counts as being on its own. */
static inline uint32_t mp_effective_cpu(const struct mp_sample *sample)
{
    return sample->cpu == MP_NO_CPU ? sample->tid : sample->cpu;
}

/* How close another sample must be to be at the same moment. A slow timer allows no better. */
static inline uint64_t mp_moment_of(const struct mp_recording *recording,
                                    const struct mp_sample *sample)
{
    return recording->measure == MP_MEASURE_TIME ? MP_MAX(MP_MOMENT, sample->period / 2)
                                                 : MP_MOMENT;
}

/* Makes a sample without an address stand for the access nearby. Tells whether it has one now. */
static inline bool mp_adopt_nearby(struct mp_step *step)
{
    struct mp_sample *sample = &step->record.sample;
    const struct mp_nearby *nearby = &sample->extra.nearby;
    if (mp_nearby_was_accessed(&sample->extra)) {
        sample->addr = nearby->addr;
        sample->ip += (uint64_t)(int64_t)nearby->distance;
        sample->extra.size = nearby->size;
        step->source = (struct mp_source){.op = nearby->op, .locked = nearby->locked};
    }
    return sample->addr;
}

/* Whether its access lies on only one of the paths that may have led to it. */
static inline bool mp_is_doubtful(const struct mp_sample *sample)
{
    return sample->extra.nearby.addr && !sample->extra.nearby.certain;
}

/* What a store without a latency adds to its weight, if its line is contended. */
static inline uint64_t mp_store_charge(const struct mp_recording *recording,
                                       const struct mp_step *step)
{
    bool charged = (recording->measure == MP_MEASURE_LATENCY) & mp_has_latencies(recording) &
                   (step->source.op == MP_OP_STORE) & !step->sample->weight;
    return charged *
           ((step->source.level == MP_LEVEL_L1 ? MP_STORE_HIT_CHARGE : MP_STORE_MISS_CHARGE) -
            step->weight);
}

/* The location of an address in the thread that a note names. */
static inline uint64_t mp_locate_in(struct mp_resolver *resolver, uint64_t pid, uint64_t tid,
                                    uint64_t address)
{
    return mp_resolver_locate(
        resolver, mp_machine_thread(&resolver->machine, (uint32_t)pid, (uint32_t)tid)->space,
        address);
}

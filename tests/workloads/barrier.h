/* A barrier at which workers spin. It lets them go once the run is over. */
#ifndef WORKLOADS_BARRIER_H
#define WORKLOADS_BARRIER_H

#include "harness.h"

#include <stdatomic.h>

static struct {
    ISOLATED atomic_int arrived;
    atomic_uint round;
} barrier;

static inline void relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

__attribute__((noinline)) static void barrier_pass(void)
{
    unsigned round = atomic_load(&barrier.round);

    if (atomic_fetch_add(&barrier.arrived, 1) == harness.threads - 1) {
        atomic_store(&barrier.arrived, 0);
        atomic_store(&barrier.round, round + 1);
    }
    while (atomic_load(&barrier.round) == round && running())
        relax();
}

#endif

/*
 * Threads that keep the CPUs of paused threads busy with arithmetic. An idle CPU would speed up its
 * SMT sibling, raise the others' clock, or be taken away by a hypervisor. They have the lowest
 * priority, so any other thread displaces them at once.
 */
#pragma once

#include "base/vec.h"

/* A zeroed one is empty and ready. */
struct mp_stand_ins {
    MP_VEC(struct mp_stand_in *) by_cpu;
};

void mp_stand_ins_deinit(struct mp_stand_ins *stand_ins);

/* Starts the thread for a CPU, unless it has one. If that fails, the CPU will be idle. */
void mp_stand_in_prepare(struct mp_stand_ins *stand_ins, uint32_t cpu);

/* Keeps a prepared CPU busy until a time, which replaces any earlier one. 0 stops it now. */
void mp_stand_in_until(const struct mp_stand_ins *stand_ins, uint32_t cpu, uint64_t time);

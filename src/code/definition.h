/* Finds the instructions of a routine that set the value which a register has at some point. */
#pragma once

#include "code/routine.h"

enum { MP_MAX_DEFINITIONS = 3 };

struct mp_definitions {
    size_t count; /* 0 if there are more, or if they cannot all be found */
    /* A value that the caller passed in counts as set by an instruction of length 0. */
    struct mp_insn at[MP_MAX_DEFINITIONS];
};

/*
 * A call sets every register but the `preserved` ones. With `past_steps`, instructions later in the
 * same loop that only add a constant are ignored.
 */
struct mp_definitions mp_find_definitions(const struct mp_routine *routine, uint64_t address,
                                          uint8_t reg, uint32_t preserved, bool past_steps);

/* The value of `reg`, if the code builds it from its own address and constants. */
bool mp_find_constant_address(const struct mp_routine *routine, uint64_t address, uint8_t reg,
                              uint64_t *value);

/* A register's value is `addend` plus some multiple of `factor`, which is 0 for a constant. */
struct mp_multiple {
    uint64_t factor, addend;
};

struct mp_multiple mp_find_multiple(const struct mp_routine *routine, uint64_t address,
                                    uint8_t reg);

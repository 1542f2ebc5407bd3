/*
 * From a thread that was stopped between two instructions to the access that it had just made.
 * On x86 an interrupt waits for a stalled instruction to finish, so the sampled address is the next
 * one. An Arm core may abandon it instead, so there the access about to be made counts too.
 */
#pragma once

#include "code/routine.h"
#include "perfdata/sample.h"

/* How far a value read from the program's memory can be trusted to be the one at the sample. */
enum mp_trust { MP_TRUST_NONE, MP_TRUST_LATER, MP_TRUST_STEADY, MP_TRUST_SAMPLED };

/* A stopped thread. */
struct mp_stop {
    uint64_t ip;
    struct mp_regs regs;
    void *context;
    enum mp_trust (*read)(void *context, uint64_t address, unsigned size, uint64_t *value);
    uint64_t (*thread_pointer)(void *context);                 /* 0 if unknown */
    struct mp_cursor (*code)(void *context, uint64_t address); /* empty if there is none */
    bool coin; /* unrelated to the program: it settles which of two accesses gets a sample */
};

struct mp_blame {
    enum mp_resolution resolution;
    uint8_t flags; /* enum mp_access_flags */
    uint64_t ip, address;
    enum mp_op op;
    uint16_t size;
    bool locked;
    struct mp_nearby nearby;
};

/* For a timer sample. */
struct mp_blame mp_blame_sample(const struct mp_routine *routine, const struct mp_stop *stop);

/* For a hit of a watchpoint on the 8 bytes at `word`, which proves that there was an access. */
struct mp_blame mp_blame_hit(const struct mp_routine *routine, const struct mp_stop *stop,
                             uint64_t word);

/*
 * The address of an operand of `insn`, and how sure that is. The stop came just after `last`, which
 * is `insn` itself or follows it in a straight line.
 */
enum mp_trust mp_recover_address(const struct mp_routine *routine, const struct mp_stop *stop,
                                 const struct mp_insn *last, const struct mp_insn *insn,
                                 const struct mp_operand *operand, uint64_t *address);

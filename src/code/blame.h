/*
 * Finds the memory access to blame for a sample or a watchpoint hit, given a thread that was
 * stopped between two instructions. On x86 an interrupt waits for a stalled instruction to finish,
 * so the sampled address is that of the next one. An Arm core may abandon the stalled instruction
 * instead, so there the access about to be made is a candidate too.
 */
#pragma once

#include "code/routine.h"
#include "perfdata/sample.h"

/* How far a value read from the program's memory can be trusted to be the one at the sample. */
enum mp_trust {
    MP_TRUST_NONE,    /* it could not be read */
    MP_TRUST_LATER,   /* it was read after the sample, and may have changed */
    MP_TRUST_STEADY,  /* it was read after the sample, with evidence that it has not changed */
    MP_TRUST_SAMPLED, /* it is part of the sample */
};

/* A stopped thread. The callbacks read its memory and code, and are passed `context`. */
struct mp_stop {
    uint64_t ip;
    struct mp_regs regs;
    void *context;
    enum mp_trust (*read)(void *context, uint64_t address, unsigned size, uint64_t *value);
    uint64_t (*thread_pointer)(void *context);                 /* 0 if unknown */
    struct mp_cursor (*code)(void *context, uint64_t address); /* empty if there is none */
    bool coin; /* a random bit that chooses between two accesses that may both have stalled */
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
 * Recovers the address of an operand of `insn`, and returns how far it can be trusted. The thread
 * stopped just after `last`, which is `insn` itself or follows it in straight-line code.
 */
enum mp_trust mp_recover_address(const struct mp_routine *routine, const struct mp_stop *stop,
                                 const struct mp_insn *last, const struct mp_insn *insn,
                                 const struct mp_operand *operand, uint64_t *address);

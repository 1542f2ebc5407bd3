/*
 * Finds the memory access to blame for a sample or a watchpoint hit, given a thread that was
 * stopped between two instructions. On x86 an interrupt waits for a stalled instruction to finish,
 * so the sampled address is that of the next one. An Arm core may abandon the stalled instruction
 * instead, so there the access about to be made is a candidate too.
 */
#pragma once

#include "code/stop.h"
#include "perfdata/sample.h"

enum { MP_MAX_PATHS = 3 };

struct mp_blame {
    enum mp_resolution resolution;
    uint8_t flags; /* enum mp_access_flags */
    uint64_t ip, address;
    enum mp_op op;
    uint16_t size;
    bool locked;
    struct mp_nearby nearby;
    uint64_t object;              /* after MP_UNKNOWN_BASE: what is left of the address, or 0 */
    uint64_t paths[MP_MAX_PATHS]; /* after MP_UNKNOWN_PATH: the accesses that may have run last */
};

/* For a timer sample. */
struct mp_blame mp_blame_sample(const struct mp_routine *routine, const struct mp_stop *stop);

/* For a breakpoint on code: the access that is about to be made. */
struct mp_blame mp_blame_execution(const struct mp_routine *routine, const struct mp_stop *stop);

/* The address that one of a blame's `paths` accessed, if it was the path taken. 0 if it is lost. */
uint64_t mp_address_on_path(const struct mp_routine *routine, const struct mp_stop *stop,
                            uint64_t ip);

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

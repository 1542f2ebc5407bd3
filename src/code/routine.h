/*
 * A function's code, with its instruction boundaries and the branches within it. Variable-length
 * code can only be decoded forward, from a known start.
 */
#pragma once

#include "base/vec.h"
#include "code/insn.h"

struct mp_edge {
    uint32_t target, source; /* offsets */
};

/* Hot instructions are asked for again and again. Zero it when any code that it has seen is freed.
 */
struct mp_insn_cache {
    struct {
        const uint8_t *bytes;
        struct mp_insn insn;
    } at[509];
};

struct mp_routine {
    struct mp_insn_cache *cache; /* or NULL */
    const struct mp_arch *arch;
    uint64_t start;
    struct mp_cursor code; /* not owned */
    bool computed_jumps;   /* so any instruction may be a target */
    bool guessed;          /* the start is no known boundary */
    MP_VEC(struct { uint32_t offset; }) boundaries;
    MP_VEC(struct mp_edge) edges; /* by target */
};

void mp_routine_init(struct mp_routine *routine, const struct mp_arch *arch, uint64_t start,
                     struct mp_cursor code);

/*
 * For code without known bounds: a routine around `address`, from the bytes at `start`. Decoding
 * from different starts soon falls into step, so this takes what most starts agree on, if any.
 */
bool mp_routine_init_around(struct mp_routine *routine, const struct mp_arch *arch, uint64_t start,
                            struct mp_cursor code, uint64_t address);
void mp_routine_deinit(struct mp_routine *routine);

/* These fail unless `address` is a boundary with such an instruction. */
bool mp_routine_at(const struct mp_routine *routine, uint64_t address, struct mp_insn *insn);
bool mp_routine_before(const struct mp_routine *routine, uint64_t address, struct mp_insn *insn);

/* The branches that lead to an address. */
const struct mp_edge *mp_routine_edges(const struct mp_routine *routine, uint64_t address,
                                       size_t *count);

/* The instruction before `address`, if that is the only way there. */
bool mp_routine_sole_predecessor(const struct mp_routine *routine, uint64_t address,
                                 struct mp_insn *insn);

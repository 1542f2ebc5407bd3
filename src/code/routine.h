/*
 * A function's code, with its instruction boundaries and the branches within it. Variable-length
 * code can only be decoded forward, from a known start.
 */
#pragma once

#include "base/vec.h"
#include "code/outline_cache.h"

struct mp_edge {
    uint32_t target, source; /* offsets */
};

/*
 * A cache of decoded instructions, since hot ones are decoded again and again. It points into their
 * code, so zero `at` when any of that code is freed.
 */
struct mp_insn_cache {
    struct {
        const uint8_t *bytes;
        struct mp_insn insn;
    } at[509];
    struct mp_outline_cache outlines;
};

struct mp_routine {
    struct mp_insn_cache *cache; /* or NULL */
    const struct mp_arch *arch;
    uint64_t start;
    struct mp_cursor code; /* not owned */
    bool computed_jumps;   /* so any instruction may be a target */
    bool guessed;          /* the start was guessed, so the boundaries may be wrong */
    MP_VEC(struct { uint32_t offset; }) boundaries;
    MP_VEC(struct { uint32_t offset; })
    exits;                        /* returns, and jumps that are computed or lead out */
    MP_VEC(struct mp_edge) edges; /* by target */
};

/* `cache` may be NULL. */
void mp_routine_init(struct mp_routine *routine, const struct mp_arch *arch, uint64_t start,
                     struct mp_cursor code, struct mp_insn_cache *cache);

/*
 * For code without known bounds: builds a routine around `address` from the bytes at `start`.
 * Decoding from different offsets soon converges on the same boundaries, so this takes those that
 * most offsets agree on, and fails if there is no clear majority.
 */
bool mp_routine_init_around(struct mp_routine *routine, const struct mp_arch *arch, uint64_t start,
                            struct mp_cursor code, struct mp_insn_cache *cache, uint64_t address);
void mp_routine_deinit(struct mp_routine *routine);

/* These decode the instruction that starts or ends at `address`. They fail if there is none. */
bool mp_routine_at(const struct mp_routine *routine, uint64_t address, struct mp_insn *insn);
bool mp_routine_before(const struct mp_routine *routine, uint64_t address, struct mp_insn *insn);

/* The branches that lead to an address. The routine owns the array. */
const struct mp_edge *mp_routine_edges(const struct mp_routine *routine, uint64_t address,
                                       size_t *count);

/* The instruction before `address`, if control can reach `address` only from there. */
bool mp_routine_sole_predecessor(const struct mp_routine *routine, uint64_t address,
                                 struct mp_insn *insn);

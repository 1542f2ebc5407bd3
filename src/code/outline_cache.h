/*
 * Remembers the outlines of instructions by their first bytes. A sweep through a large program
 * meets the same few thousand again and again, with other constants behind them.
 */
#pragma once

#include "code/insn.h"

enum { MP_OUTLINE_BITS = 13 };

/* A zeroed cache is empty and ready. It serves one architecture. */
struct mp_outline_cache {
    struct mp_known_outline {
        uint32_t head;
        uint8_t head_length, length, flow;
        bool relative;
    } at[1 << MP_OUTLINE_BITS];
    uint8_t usual_head[1 << MP_OUTLINE_BITS]; /* its length, by a hash of the first two bytes */
};

/* As the architecture's `skim`. */
bool mp_skim(struct mp_outline_cache *cache, const struct mp_arch *arch, struct mp_cursor bytes,
             uint64_t address, struct mp_outline *outline);

/* Instructions as text, with the names of the code, data or imports that they refer to. */
#pragma once

#include "code/insn.h"
#include "symbols/elf/binary.h"

/* The instruction at `address`, which lies in `function`. The text lives in the arena. */
const char *mp_disassemble(struct mp_arena *arena, const struct mp_arch *arch,
                           struct mp_binary *binary, const struct mp_symbol *function,
                           uint64_t address);

/*
 * Outline atomics: the functions that arm64 compilers call for each atomic operation. They test a
 * flag, then use one LSE instruction or a loop of exclusives. Stripped programs have them too, so
 * they are known by their shape.
 */
#pragma once

#include "code/insn.h"

/*
 * Gives the LSE instruction, if such a function starts at `address`. Either way through it then
 * accesses that operand, and leaves its base register as it was.
 */
bool mp_outline_atomic(const struct mp_arch *arch, struct mp_cursor code, uint64_t address,
                       struct mp_insn *atomic);

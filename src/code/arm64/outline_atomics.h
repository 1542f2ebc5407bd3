/*
 * Outline atomics: the functions that arm64 compilers call for each atomic operation. They test a
 * flag, then use one LSE instruction or a loop of exclusives. Stripped programs have them too, so
 * they are known by their shape.
 */
#pragma once

#include "code/insn.h"

/*
 * If an outline atomic starts at `address`, returns its LSE instruction in `atomic`. Both paths
 * through the function access that instruction's operand, and leave its base register unchanged.
 */
bool mp_outline_atomic(const struct mp_arch *arch, struct mp_cursor code, uint64_t address,
                       struct mp_insn *atomic);

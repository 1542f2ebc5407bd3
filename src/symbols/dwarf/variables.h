/* Variables in DWARF: globals by address, and locals by register or stack slot. */
#pragma once

#include "code/insn.h"
#include "symbols/dwarf/scopes.h"

struct mp_variable {
    Dwarf_Die die, type;
    uint64_t offset; /* of the address asked about */
};

/* For a thread-local, `start` is an offset in the binary's block. `hint` is code that uses it, or
 * 0. */
bool mp_find_global(struct mp_binary *binary, uint64_t start, bool thread_local, uint64_t hint,
                    struct mp_variable *variable);

/* The local variable that lies at `reg` + `displacement`, before the instruction of `scopes`. */
bool mp_find_in_frame(struct mp_binary *binary, const struct mp_arch *arch,
                      struct mp_scopes *scopes, uint8_t reg, int64_t displacement,
                      struct mp_variable *variable);

/* Of the pointer variables that equal `reg` less `offset`, the one to the largest type. */
bool mp_find_pointer_in(const struct mp_arch *arch, struct mp_scopes *scopes, uint8_t reg,
                        struct mp_variable *variable);

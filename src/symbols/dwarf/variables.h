/* Variables in DWARF: globals by address, and locals by register or stack slot. */
#pragma once

#include "code/insn.h"
#include "symbols/dwarf/scopes.h"

struct mp_variable {
    Dwarf_Die die, type;
    uint64_t offset; /* of the requested address within the variable */
};

/*
 * Finds the global variable that starts at `start`, which for a thread-local is an offset in the
 * binary's TLS block. `hint` is the address of code that accesses it, whose unit is searched first,
 * or 0.
 */
bool mp_find_global(struct mp_binary *binary, uint64_t start, bool thread_local, uint64_t hint,
                    struct mp_variable *variable);

/* The local variable that lies at `reg` + `displacement`, before the instruction of `scopes`. */
bool mp_find_in_frame(struct mp_binary *binary, const struct mp_arch *arch,
                      struct mp_scopes *scopes, uint8_t reg, int64_t displacement,
                      struct mp_variable *variable);

/*
 * Finds a local pointer whose value is `reg` minus a constant, which becomes the result's `offset`.
 * If there are several, it takes the one that points to the largest type.
 */
bool mp_find_pointer_in(const struct mp_arch *arch, struct mp_scopes *scopes, uint8_t reg,
                        struct mp_variable *variable);

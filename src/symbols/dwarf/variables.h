/* Variables in DWARF: globals by address, and locals by register or stack slot. */
#pragma once

#include "code/insn.h"
#include "symbols/dwarf/scopes.h"

struct mp_variable {
    Dwarf_Die die, type;
};

/*
 * Finds the global variable that starts at `start`, which for a thread-local is an offset in the
 * binary's TLS block. `hint` is the address of code that accesses it, whose unit is searched first,
 * or 0.
 */
bool mp_find_global(struct mp_binary *binary, uint64_t start, bool thread_local, uint64_t hint,
                    struct mp_variable *variable);

/* A local variable, or a piece of one that the compiler has taken apart. */
struct mp_local {
    Dwarf_Die die, type;
    size_t scope;          /* an index */
    uint64_t offset, size; /* of the piece, within the variable */
    /* `reg` + `displacement` is the piece's address if it is `in_memory`, and else its value. */
    bool in_memory;
    uint8_t reg;
    int64_t displacement;
};

typedef MP_VEC(struct mp_local) mp_locals;

/*
 * Where the variables of the outermost `count` scopes are, before the instruction of `scopes`. The
 * innermost come first. The caller frees the list.
 */
mp_locals mp_find_locals(struct mp_binary *binary, const struct mp_arch *arch,
                         struct mp_scopes *scopes, size_t count);

bool mp_find_named_local(struct mp_scopes *scopes, const char *name, struct mp_variable *variable);

/* Whether the stack pointer is known to be the same at two places in a function. */
bool mp_same_stack_depth(struct mp_binary *binary, const struct mp_arch *arch, uint64_t one,
                         uint64_t other);

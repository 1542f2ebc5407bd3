/*
 * Finds call chains from sampled registers and a copy of the stack. It reads .eh_frame, so code
 * without frame pointers works too.
 */
#pragma once

#include "code/insn.h"
#include "symbols/machine.h"

struct mp_unwinder {
    struct mp_machine *machine;
    const struct mp_arch *arch;
    struct mp_table rules;
};

/* The unwinder borrows `machine`, which must outlive it. */
void mp_unwinder_init(struct mp_unwinder *unwinder, struct mp_machine *machine,
                      const struct mp_arch *arch);
void mp_unwinder_deinit(struct mp_unwinder *unwinder);

/* One frame of a sampled stack. Set the first three members, and zero the rest. */
struct mp_unwinding {
    uint64_t ip;
    struct mp_regs regs;
    struct mp_cursor stack; /* from the innermost frame's stack pointer on */
    uint64_t top;           /* that stack pointer */
    size_t depth;
};

/* Moves to the caller's frame, whose `ip` is the return address. After a failure, `at` is void. */
bool mp_unwind_step(struct mp_unwinder *unwinder, struct mp_space *space, struct mp_unwinding *at);

/*
 * Writes up to `capacity` return addresses, innermost first, and returns their number. `stack`
 * starts at the stack pointer.
 */
size_t mp_unwind(struct mp_unwinder *unwinder, struct mp_space *space, uint64_t ip,
                 struct mp_regs regs, struct mp_cursor stack, uint64_t *returns, size_t capacity);

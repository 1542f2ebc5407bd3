/* Works out where the address of an access comes from, along one path through the code. */
#pragma once

#include "code/insn.h"
#include "mem/byte_use.h"
#include "mem/laps.h"

/* Instructions in the order in which they run. The access is the last. */
struct mp_trail {
    const struct mp_arch *arch;
    const struct mp_insn *insns;
    size_t count;
    bool repeats;        /* the first follows the last */
    uint32_t frame_regs; /* a bit for each register that points into the stack frame */
};

/* Sets `addressing`, `stride` and `through_pointer`. */
void mp_slice_address(const struct mp_trail *trail, struct mp_laps *laps);

/* Finds the accesses that are at a fixed distance from it. Gives their number, which may exceed
 * `room`. */
size_t mp_fixed_neighbours(const struct mp_trail *trail, struct mp_piece *pieces, size_t room);

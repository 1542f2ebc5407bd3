/* Finds the loop around an access, and traces its address back through the laps. */
#pragma once

#include "code/routine.h"
#include "mem/byte_use.h"
#include "mem/laps.h"

enum { MP_LATCHES = 4, MP_LAP_PIECES = 96 };

struct mp_loop {
    struct mp_laps laps;
    uint64_t start; /* the lowest address on the shortest lap, or else the function's start */
    /* The branches that close it and the loops around it, innermost first, up to a 0. */
    uint64_t latches[MP_LATCHES];
    /* The accesses of the shortest lap that keep their distance from it. There may be too many. */
    size_t piece_count;
    struct mp_piece pieces[MP_LAP_PIECES];
};

bool mp_routine_prefetches(const struct mp_routine *routine);
bool mp_routine_calls(const struct mp_routine *routine, uint64_t function);

/* Sets all but `prefetches`. Fails if no instruction starts at `address`. */
bool mp_loop_around(const struct mp_routine *routine, uint64_t address, struct mp_loop *loop);

/*
 * A burst stops a thread at an instruction a few times in a row. Each stop has the registers from
 * before the instruction, and so the address that a timer sample may have lost.
 */
#pragma once

#include "record/probe/open_threads.h"
#include "record/resolve/live_resolver.h"

enum { MP_BURST_HITS = 16 };

/* What a burst saw of one instruction. */
struct mp_executions {
    struct mp_blame access; /* its first, of which only the address differs from the others' */
    uint64_t addresses[MP_BURST_HITS];
    uint8_t count;
    double frequency; /* executions for each arrival at the join */
};

struct mp_burst {
    uint8_t arrivals; /* at the join */
    struct mp_executions paths[MP_MAX_PATHS];
};

/* With one path: its first and last stop. They are valid until the thread's next burst or probe. */
typedef struct mp_sample mp_burst_ends[2];

/*
 * Stops at the accesses in `ips`, up to a 0. If `join` is not 0, it is where their paths meet, and
 * is stopped at too. Gives the most that this can have delayed the program, in nanoseconds.
 */
uint64_t mp_run_burst(struct mp_open_threads *threads, struct mp_live_resolver *resolver,
                      uint32_t tid, const uint64_t ips[MP_MAX_PATHS], uint64_t join,
                      struct mp_burst *out, mp_burst_ends ends);

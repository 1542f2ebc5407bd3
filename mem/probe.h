/* The result of a probe: the watchpoints that were set on one cache line, and their hits. */
#pragma once

#include "mem/source.h"

#include <stddef.h>

/* One watchpoint of a probe. */
struct mp_watch {
    uint64_t pid, tid, addr;
    uint64_t writes_only;
    /* The typical nanoseconds that the thread ran between hits; 0 if too short to measure. */
    uint64_t gap;
    /* The thread may have been waiting for a CPU, so a lack of hits proves nothing. */
    uint64_t starved;
};

struct mp_hit {
    uint64_t watch; /* an index into the probe's watches */
    uint64_t time, cpu, ip, routine, op, locked;
    uint64_t addr, size; /* the bytes accessed; size 0 if only the watched word is known */
    uint64_t block, callers[MP_MAX_CALLERS]; /* as in a sample */
};

enum { MP_MAX_WATCHES = 64, MP_MAX_HITS = 192 };

/* A brief measurement of which threads access one cache line, and how often. */
struct mp_probe {
    size_t watch_count, hit_count;
    struct mp_watch watches[MP_MAX_WATCHES];
    struct mp_hit hits[MP_MAX_HITS];
};

/* Contended cache lines: who touches them, whether the sharing is false or true, and its cost. */
#pragma once

#include "analysis/profile.h"
#include "mem/sharing.h"

/* In cycles: what a contended store counts for where the hardware gives it no latency. */
enum { MP_STORE_MISS_CHARGE = 100, MP_STORE_HIT_CHARGE = 4 };

/* One thread at one instruction, on the same bytes. Texts are NULL if unknown. */
struct mp_access {
    uint32_t pid, tid;
    uint16_t offset, size; /* size 0 if unknown */
    enum mp_op op;
    bool locked, inferred;
    enum mp_verdict verdict;
    uint64_t address, ip, samples, hitm, hits;
    double share;
    double
        stalls; /* the inferred part of the total that was lost behind it, on other instructions */
    const char *comm, *symbol, *srcline, *dso, *data;
};

struct mp_finding {
    uint64_t address, location;
    uint32_t pid;
    int node; /* or -1 */
    enum mp_verdict verdict;
    enum mp_distance distance; /* the farthest that it often travelled */
    double cost, share;
    double stalls; /* the part of `share` that is inferred */
    uint64_t samples, hitm, remote_hitm, peer;
    uint64_t probes, confirmations;
    bool sizes_unknown;

    /* A pattern repeats every `stride` bytes over `span` bytes. Both are 0 for a single line. */
    uint64_t span, stride;

    const char *object;
    struct mp_access *accesses; /* by offset */
    size_t access_count;
};

struct mp_contention_options {
    bool show_all; /* also the lines that cost next to nothing */
};

struct mp_contention {
    MP_VEC(struct mp_finding) findings; /* costliest first */
    uint64_t lines, shared_lines;       /* that were sampled; by several threads, one writing */
    uint64_t minor;                     /* contended lines that cost too little to list */
    bool stores_charged;
    struct mp_arena arena;
};

/* Takes two passes. `out` needs mp_contention_deinit() even on failure. */
struct mp_error *mp_contention_find(struct mp_profile *profile,
                                    const struct mp_contention_options *options,
                                    struct mp_contention *out);
void mp_contention_deinit(struct mp_contention *contention);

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
    bool locked, inferred, lock_code;
    enum mp_verdict verdict;
    uint64_t address, ip, samples, hitm, hits;
    double share;
    double
        stalls; /* the inferred part of the total that was lost behind it, on other instructions */
    const char *comm, *symbol, *srcline, *dso, *data, *type;
    const char *caller; /* the user's function, where `symbol` is a library's */
    const struct mp_origin *origin;
};

/* One change that the advice asks for. */
struct mp_fix {
    const char *action, *name, *srcline;
    uint64_t size;
    const char *type_srcline; /* for an allocation: where its type is declared */
};

struct mp_member {
    const char *name, *type;
    uint64_t offset, size;
    uint32_t *readers, *writers; /* thread ids, up to a 0 */
};

/* The struct that a finding lies in. `count` is 0 if there is none. */
struct mp_layout_of {
    const char *type, *declared;
    uint64_t address, size;
    size_t count;
    struct mp_member *members;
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

    /* Lines that are one bug make one finding. The figures are their sums, the accesses the
     * costliest's. */
    uint64_t lines;

    const char *object, *advice;
    struct mp_fix *fixes;
    size_t fix_count;
    struct mp_layout_of layout;
    struct mp_access *accesses; /* by offset */
    size_t access_count;
};

struct mp_contended {
    uint64_t location, span; /* the latter 0 for one line */
};

struct mp_contention_options {
    bool ranges_only;  /* fill in `ranges`, and no findings */
    bool show_all;     /* also the lines that cost next to nothing */
    bool double_lines; /* also the neighbours that a prefetcher may fetch together */
};

struct mp_contention {
    MP_VEC(struct mp_finding) findings;   /* costliest first */
    MP_VEC(struct mp_finding) neighbours; /* pairs of lines, neither of which is contended itself */
    MP_VEC(struct mp_contended) ranges;   /* where contention explains much of the time */
    uint64_t lines, shared_lines;         /* that were sampled; by several threads, one writing */
    uint64_t minor;                       /* contended lines that cost too little to list */
    double minor_cost; /* theirs together; of those not examined, only the transfers */
    bool stores_charged;
    struct mp_arena arena;
};

/* Takes two passes. `out` needs mp_contention_deinit() even on failure. */
struct mp_error *mp_contention_find(struct mp_profile *profile,
                                    const struct mp_contention_options *options,
                                    struct mp_contention *out);
void mp_contention_deinit(struct mp_contention *contention);

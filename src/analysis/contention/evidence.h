/* What the second pass learns of the candidate lines. The later stages judge by this alone. */
#pragma once

#include "analysis/contention/contention.h"
#include "analysis/contention/trials.h"
#include "mem/pairs.h"
#include "profile/data_name.h"

enum { MP_SUM_KEY_SIZE = 32, MP_SUM_SERIAL_BITS = 26 };

/* One thread's accesses from one instruction to the same bytes. The key is the first four words. */
struct mp_access_sum {
    uint32_t candidate; /* an index plus one */
    uint16_t offset, size;
    uint32_t tid, site;
    uint32_t caller;
    uint16_t op, locked;
    uint32_t block, area;

    uint64_t address, ip;
    const struct mp_surroundings *code;
    const char *comm;
    uint64_t weight, transfer_weight;
    uint64_t stall_weight; /* the part of `weight` that a stall group counts too */
    uint64_t skid;         /* the part of `weight` that was sampled a few instructions later */
    uint64_t doubtful;     /* sampled where only one of several paths made this access */
    uint64_t charged;      /* stalls elsewhere that it is held to have caused, on top of `weight` */
    uint64_t rival_bytes;  /* as in struct mp_access */
    uint32_t pid, routine;
    uint32_t samples, transfers, hitm, inferred, hits;
    /* How often it met a rival core on the line, and how often on its own bytes. */
    uint32_t met[MP_IN_RUN], met_here[MP_IN_RUN];
    uint32_t straddles : 1; /* it began on the line before, where its weight counts too */
    uint32_t verdict : 2, closeness : 3;
    uint32_t serial : MP_SUM_SERIAL_BITS; /* names it among the sources, or is 0 */
};

/* A conclusive probe of a line on which some thread was busy. */
struct mp_probe_result {
    uint32_t candidate;
    bool positive, interleaved;
    uint64_t time;
    double transfers; /* a second */
};

/* All that is known of one line. */
struct mp_case {
    uint64_t location;
    const char *mapping;
    int node;
    struct mp_pair_counter counter;
    uint32_t last_sum;                     /* that of the last sample, as an index */
    uint32_t distances[MP_DISTANCE_COUNT]; /* between the CPUs that met on it */
    uint32_t probes, remote_hitm, peer;

    /* These are filled in once the pass is over. */
    struct mp_access_sum *sums;
    const struct mp_probe_result *results; /* in time order */
    uint32_t sum_count, result_count;
};

/* Samples that may be stalls behind a store, in one routine. */
struct mp_stall_group {
    uint64_t routine, weight;
};

/* A routine's stalls may be owed to a store to this candidate. */
struct mp_stall_link {
    uint64_t candidate, routine;
};

/* Two candidates that two cores were sampled on at one moment, as indices. */
struct mp_coincidence {
    uint32_t cases[2], tids[2];
};

/* The samples in one instruction of a loop that waits. */
struct mp_spin {
    uint64_t site, samples, weight;
};

struct mp_evidence {
    struct mp_resolver *resolver;
    const struct mp_summary *summary;
    uint64_t line_size;
    MP_VEC(struct mp_case) cases; /* one for each candidate */
    struct mp_table sums, stall_groups, stall_links, spins;
    MP_VEC(struct mp_probe_result) results;
    MP_VEC(struct mp_coincidence) coincidences; /* none where the hardware reports transfers */
    uint64_t store_charges;
    struct mp_trials trials;
};

void mp_evidence_init(struct mp_evidence *evidence, struct mp_resolver *resolver,
                      const struct mp_summary *summary, uint64_t line_size);
void mp_evidence_deinit(struct mp_evidence *evidence);

/*
 * Finds or adds the sum for an access of `size` bytes. `sum` has the rest of the key, and what a
 * new sum starts with. The result moves when another is added.
 */
struct mp_access_sum *mp_evidence_sum(struct mp_evidence *evidence, uint32_t candidate,
                                      uint64_t size, const struct mp_data_access *access,
                                      struct mp_access_sum sum);

/* Ends the collecting, and gives each case its sums and its probes. */
void mp_evidence_finish(struct mp_evidence *evidence);

/* Adds the figures of `other`. */
void mp_sum_absorb(struct mp_access_sum *sum, const struct mp_access_sum *other);

/* Halves its weights, and leaves its counts. */
void mp_sum_halve(struct mp_access_sum *sum);

/* Whether its instruction, or one just after it, writes to the line. */
static inline bool mp_sum_writes(const struct mp_access_sum *sum, uint64_t line_size)
{
    return sum->op & MP_OP_STORE ||
           sum->code->written & mp_neighbourhood_bits(-(int64_t)sum->offset, (unsigned)line_size);
}

/*
 * Whether `rival` or the instructions just after it access the bytes of `sum`, `shift` bytes
 * further on. With `conflict`, one of the two sides must write them.
 */
bool mp_sum_covers(const struct mp_access_sum *rival, const struct mp_access_sum *sum, int shift,
                   bool conflict);

/* Notes that a rival core was met on those bytes of the line. */
static inline void mp_sum_note_rival(struct mp_access_sum *sum, uint64_t offset, uint64_t line_size)
{
    sum->rival_bytes |= UINT64_C(1) << offset * 64 / line_size % 64;
}

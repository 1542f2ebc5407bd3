/* Local and remote NUMA accesses, by node, by object and by thread. */
#pragma once

#include "profile/pass.h"

struct mp_traffic {
    uint64_t samples, weight;
    uint64_t latency, timed; /* the sum of latencies, and how many samples had one */
};

struct mp_numa_cell {
    uint64_t cpu_node, data_node;
    struct mp_traffic traffic;
};

enum mp_placement {
    MP_PLACE_BIND,
    MP_PLACE_IN_PARALLEL,
    MP_PLACE_REPLICATE,
    MP_PLACE_INTERLEAVE,
    MP_PLACE_MOVE_THREADS,
};

struct mp_numa_object {
    const char *name;
    struct mp_traffic local, remote;
    int data_node, cpu_node; /* the commonest among its remote accesses */
    enum mp_placement remedy;
    const char *advice;

    /* The code that first touched most of it; NULL if no such fault was sampled. */
    const char *touched_by, *touched_at;
    uint32_t touching_tid;
    uint64_t faults;
};

struct mp_numa_thread {
    uint64_t tid;
    const char *comm;
    struct mp_traffic local, remote;
};

struct mp_numa {
    struct mp_summary summary;
    struct mp_table cells;
    /* `unknown` counts the samples that have an address, but whose nodes are not both known. */
    struct mp_traffic local, remote, unknown;
    MP_VEC(struct mp_numa_object) objects; /* those with remote accesses, the most remote first */
    MP_VEC(struct mp_numa_thread) threads;
    bool first_touch; /* page faults were sampled */
};

/* `numa` needs mp_numa_deinit() even on failure. Its texts belong to the query's resolver. */
struct mp_error *mp_numa_build(const struct mp_query *query, struct mp_numa *numa);
void mp_numa_deinit(struct mp_numa *numa);

/* The traffic from one node's CPUs to one node's memory. All zeros if there was none. */
struct mp_traffic mp_numa_between(const struct mp_numa *numa, uint32_t cpu_node,
                                  uint32_t data_node);
/* The traffic's share of the weight of all samples whose nodes are known. */
double mp_numa_share(const struct mp_numa *numa, const struct mp_traffic *traffic);

/* A machine's CPUs, caches and NUMA nodes: this one's, or as a recording stored them. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "topology/cpuset.h"

enum { MP_MAX_NODES = 1024 };

/* Each member is -1 where it is unknown, as for a CPU that is offline. */
struct mp_cpu {
    int core, socket, node;
    int last_cache; /* an index among the caches */
};

struct mp_node {
    uint32_t id;
    uint64_t bytes;
    struct mp_cpuset cpus;
};

struct mp_cache {
    uint32_t level, line_size, ways;
    uint64_t bytes;
    bool unified; /* else for data; instruction caches are left out */
    struct mp_cpuset cpus;
};

/* Physical memory blocks [first, end) belong to `node`. */
struct mp_memory_range {
    uint64_t first, end;
    uint32_t node;
};

struct mp_node_distance {
    uint64_t from, to, distance;
};

/* A zeroed topology is valid, and queries on it answer "unknown". It owns its vectors. */
struct mp_topology {
    MP_VEC(struct mp_cpu) cpus; /* by CPU number */
    MP_VEC(struct mp_node) nodes;
    MP_VEC(struct mp_cache) caches;
    MP_VEC(struct mp_memory_range) memory; /* sorted */
    MP_VEC(struct mp_node_distance) distances;
    uint64_t block_size;
    uint32_t cpus_online, line_size;
};

/* Fills a zeroed topology with this machine's. The caller owns the error, if there is one. */
struct mp_error *mp_topology_discover(struct mp_topology *topology);
void mp_topology_deinit(struct mp_topology *topology);

/*
 * These build a topology. mp_topology_cpu() adds the entry if needed, and its result is valid until
 * another CPU is added. `cpu` is below MP_MAX_CPUS. Sort the memory after the last block.
 */
struct mp_cpu *mp_topology_cpu(struct mp_topology *topology, uint32_t cpu);
void mp_topology_add_node(struct mp_topology *topology, const struct mp_node *node);
void mp_topology_add_block(struct mp_topology *topology, uint32_t node, uint64_t block);
void mp_topology_sort_memory(struct mp_topology *topology);

/* The size of a cache line: 64 where none was stored. */
uint32_t mp_topology_line_size(const struct mp_topology *topology);
struct mp_cpu mp_topology_locate(const struct mp_topology *topology, uint32_t cpu);
/* How far a cache line must travel between two CPUs. */
enum mp_distance {
    MP_DISTANCE_UNKNOWN,
    MP_SAME_CORE,
    MP_SAME_CACHE,
    MP_SAME_SOCKET,
    MP_OTHER_SOCKET,
    MP_DISTANCE_COUNT
};

enum mp_distance mp_topology_distance(const struct mp_topology *topology, uint32_t one,
                                      uint32_t other);
/* Sets each CPU's `last_cache`. Call it after all CPUs and caches have been added. */
void mp_topology_link_caches(struct mp_topology *topology);

/* The NUMA distance as the firmware gives it, where 10 is local; 0 if unknown. */
unsigned mp_topology_node_distance(const struct mp_topology *topology, uint32_t from, uint32_t to);

/* The node that holds a physical address, or -1. Pass 0 for an address that is unknown. */
int mp_topology_memory_node(const struct mp_topology *topology, uint64_t physical);

/* Asks the kernel which node holds a page of a running process. Returns -1 if it cannot tell. */
int mp_page_node(int pid, uint64_t address);

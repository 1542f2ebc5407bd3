#include "topology/topology.h"

static const struct mp_cpu unknown_cpu = {-1, -1, -1, -1};

void mp_topology_deinit(struct mp_topology *topology)
{
    mp_vec_deinit(&topology->cpus);
    mp_vec_deinit(&topology->nodes);
    mp_vec_deinit(&topology->caches);
    mp_vec_deinit(&topology->memory);
    mp_vec_deinit(&topology->distances);
}

struct mp_cpu *mp_topology_cpu(struct mp_topology *topology, uint32_t cpu)
{
    while (topology->cpus.count <= cpu)
        mp_vec_push(&topology->cpus, unknown_cpu);
    return &topology->cpus.at[cpu];
}

void mp_topology_add_node(struct mp_topology *topology, const struct mp_node *node)
{
    mp_vec_push(&topology->nodes, *node);
    for (uint32_t cpu = 0; cpu < MP_MAX_CPUS; cpu++)
        if (mp_cpuset_has(&node->cpus, cpu))
            mp_topology_cpu(topology, cpu)->node = (int)node->id;
}

void mp_topology_add_block(struct mp_topology *topology, uint32_t node, uint64_t block)
{
    size_t count = topology->memory.count;
    struct mp_memory_range *last = count ? &topology->memory.at[count - 1] : NULL;
    if (last && last->node == node && last->end == block)
        last->end++;
    else
        mp_vec_push(&topology->memory, {block, block + 1, node});
}

static int by_first_block(const void *left, const void *right)
{
    const struct mp_memory_range *a = left, *b = right;
    return MP_COMPARE(a->first, b->first);
}

void mp_topology_sort_memory(struct mp_topology *topology)
{
    mp_vec_sort(&topology->memory, by_first_block);
}

uint32_t mp_topology_line_size(const struct mp_topology *topology)
{
    uint32_t size = topology->line_size;
    return size >= 16 && size <= 256 && !(size & (size - 1)) ? size : 64;
}

struct mp_cpu mp_topology_locate(const struct mp_topology *topology, uint32_t cpu)
{
    return cpu < topology->cpus.count ? topology->cpus.at[cpu] : unknown_cpu;
}

void mp_topology_link_caches(struct mp_topology *topology)
{
    for (size_t i = 0; i < topology->caches.count; i++) {
        const struct mp_cache *cache = &topology->caches.at[i];
        for (uint32_t number = 0; number < topology->cpus.count; number++) {
            struct mp_cpu *cpu = &topology->cpus.at[number];
            if (mp_cpuset_has(&cache->cpus, number) &&
                (cpu->last_cache < 0 || topology->caches.at[cpu->last_cache].level < cache->level))
                cpu->last_cache = (int)i;
        }
    }
}

enum mp_distance mp_topology_distance(const struct mp_topology *topology, uint32_t one,
                                      uint32_t other)
{
    struct mp_cpu a = mp_topology_locate(topology, one), b = mp_topology_locate(topology, other);
    if (a.socket < 0 || b.socket < 0)
        return MP_DISTANCE_UNKNOWN;
    if (a.socket != b.socket)
        return MP_OTHER_SOCKET;
    /* Core numbers repeat on each die of some sockets. */
    if (a.core >= 0 && a.core == b.core && a.last_cache == b.last_cache)
        return MP_SAME_CORE;
    return a.last_cache >= 0 && a.last_cache == b.last_cache ? MP_SAME_CACHE : MP_SAME_SOCKET;
}

unsigned mp_topology_node_distance(const struct mp_topology *topology, uint32_t from, uint32_t to)
{
    mp_vec_each (entry, &topology->distances)
        if (entry->from == from && entry->to == to)
            return (unsigned)entry->distance;
    return 0;
}

int mp_topology_memory_node(const struct mp_topology *topology, uint64_t physical)
{
    if (topology->nodes.count == 1)
        return (int)topology->nodes.at[0].id;
    if (!physical || !topology->block_size)
        return -1;
    uint64_t block = physical / topology->block_size;
    size_t rank = mp_vec_rank(&topology->memory, first, block);
    if (!rank || block >= topology->memory.at[rank - 1].end)
        return -1;
    return (int)topology->memory.at[rank - 1].node;
}

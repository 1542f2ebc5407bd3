/* Merging the accesses of a finding. */
#include "analysis/contention/contention.h"

static int by_cpu(const void *left, const void *right)
{
    const struct mp_cpu_samples *a = left, *b = right;
    return a->node != b->node ? MP_COMPARE(a->node, b->node) : MP_COMPARE(a->cpu, b->cpu);
}

static int by_path(const void *left, const void *right)
{
    const struct mp_chain_samples *a = left, *b = right;
    return MP_COMPARE(a->path, b->path);
}

static int commonest_first(const void *left, const void *right)
{
    const struct mp_chain_samples *a = left, *b = right;
    return a->samples != b->samples ? MP_COMPARE(b->samples, a->samples) : by_path(a, b);
}

static size_t compact_cpus(struct mp_cpu_samples *cpus, size_t count)
{
    struct mp_cpu_samples *last = cpus;
    qsort(cpus, count, sizeof(*cpus), by_cpu);
    for (const struct mp_cpu_samples *next = cpus + 1; next < cpus + count; next++) {
        if (next->cpu != last->cpu) {
            *++last = *next;
            continue;
        }
        last->samples += next->samples;
        last->hitm += next->hitm;
        last->peer += next->peer;
    }
    return (size_t)(last - cpus) + 1;
}

static size_t compact_chains(struct mp_chain_samples *chains, size_t count)
{
    struct mp_chain_samples *last = chains;
    qsort(chains, count, sizeof(*chains), by_path);
    for (const struct mp_chain_samples *next = chains + 1; next < chains + count; next++) {
        if (next->path != last->path)
            *++last = *next;
        else
            last->samples += next->samples;
    }
    count = (size_t)(last - chains) + 1;
    qsort(chains, count, sizeof(*chains), commonest_first);
    return count;
}

void mp_access_compact(struct mp_access *access)
{
    if (access->cpu_count)
        access->cpu_count = compact_cpus(access->cpus, access->cpu_count);
    if (access->chain_count)
        access->chain_count = compact_chains(access->chains, access->chain_count);
}

static void *joined(struct mp_arena *arena, const void *one, size_t size, const void *other,
                    size_t other_size)
{
    if (!size && !other_size)
        return NULL;
    char *both = mp_arena_alloc(arena, size + other_size);
    if (size)
        memcpy(both, one, size);
    if (other_size)
        memcpy(both + size, other, other_size);
    return both;
}

void mp_access_add(struct mp_access *sum, const struct mp_access *other, struct mp_arena *arena)
{
    sum->samples += other->samples;
    sum->hitm += other->hitm;
    sum->displayed += other->displayed;
    sum->hits += other->hits;
    sum->share += other->share;
    sum->stalls += other->stalls;
    sum->cpus = joined(arena, sum->cpus, sum->cpu_count * sizeof(*sum->cpus), other->cpus,
                       other->cpu_count * sizeof(*sum->cpus));
    sum->chains = joined(arena, sum->chains, sum->chain_count * sizeof(*sum->chains), other->chains,
                         other->chain_count * sizeof(*sum->chains));
    sum->cpu_count += other->cpu_count;
    sum->chain_count += other->chain_count;
    mp_access_compact(sum);
}

bool mp_access_next_node(const struct mp_access *access, size_t *index,
                         struct mp_node_samples *node)
{
    if (*index == access->cpu_count)
        return false;
    *node = (struct mp_node_samples){.node = access->cpus[*index].node};
    for (; *index < access->cpu_count && access->cpus[*index].node == node->node; ++*index) {
        const struct mp_cpu_samples *cpu = &access->cpus[*index];
        mp_cpuset_add(&node->cpus, cpu->cpu);
        node->samples += cpu->samples;
        node->hitm += cpu->hitm;
        node->peer += cpu->peer;
    }
    return true;
}

#define FORGET_IF_UNLIKE(member) (sum->member = sum->member == other->member ? sum->member : 0)

static void keep_common(struct mp_access *sum, const struct mp_access *other)
{
    sum->several_processes |= sum->pid != other->pid;
    sum->inferred |= other->inferred;
    FORGET_IF_UNLIKE(verdict);
    FORGET_IF_UNLIKE(ip);
    FORGET_IF_UNLIKE(comm);
    FORGET_IF_UNLIKE(symbol);
    FORGET_IF_UNLIKE(srcline);
    FORGET_IF_UNLIKE(dso);
    FORGET_IF_UNLIKE(data);
    FORGET_IF_UNLIKE(member);
    FORGET_IF_UNLIKE(type);
    FORGET_IF_UNLIKE(caller);
    FORGET_IF_UNLIKE(origin);
}

void mp_finding_coalesce(struct mp_finding *finding, unsigned fields, struct mp_arena *arena)
{
    MP_AUTO(mp_table_deinit) struct mp_table rows = MP_TABLE(uint64_t[4], 4);
    size_t count = 0;
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct mp_access access = finding->accesses[i];
        uint64_t pid = fields & MP_COALESCE_PID ? access.pid : 0,
                 tid = fields & MP_COALESCE_TID ? access.tid : 0;
        const uint64_t key[] = {(uint64_t)access.offset << 32 | (uint64_t)access.size << 16 |
                                    access.op << 1 | access.locked,
                                pid << 32 | tid, fields & MP_COALESCE_IADDR ? access.ip : 0,
                                fields & MP_COALESCE_DSO ? (uintptr_t)access.dso : 0};
        struct mp_access *sum = &finding->accesses[mp_table_index(&rows, mp_table_get(&rows, key))];
        if (rows.count > count) {
            finding->accesses[count++] = access;
            continue;
        }
        /* The accesses to one offset come thread by thread. */
        sum->threads += sum->tid != access.tid;
        sum->tid = access.tid;
        keep_common(sum, &access);
        mp_access_add(sum, &access, arena);
    }
    finding->access_count = count;
}

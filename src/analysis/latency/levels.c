#include "analysis/latency/levels.h"

#include "mem/working_set.h"
#include "profile/site.h"

enum { PHASE_ACCESSES = 1024, MAX_PEERS = 2048 };

/*
 * The memory that one thread used in one object during one phase. The phase's hot stretches, if it
 * has any, have a separate footprint.
 */
struct mp_footprint {
    uint64_t first_time, last_time;
    uint64_t low, high, size; /* `low` and `high` are locations */
    double heat;              /* the fraction of the thread's time spent on each byte */
    uint32_t tid, cpu;
    enum mp_level level;
};

struct phase {
    uint64_t start;
    uint64_t stretch; /* the size of its hot stretches; 0 if it has none */
    /* The index of its footprint. That of its hot stretches comes next. */
    size_t footprint;
};

/* One thread's samples on one object. */
struct group {
    uint64_t tid, object;
    MP_VEC(struct mp_timed_access) pending;
    MP_VEC(struct phase) phases;
    uint32_t cpu;
};

typedef MP_VEC(struct mp_footprint *) footprint_list;

static uint64_t object_of(struct mp_resolver *resolver, const struct mp_step *step,
                          uint64_t location)
{
    const struct mp_block *block =
        mp_table_find(&resolver->memory.blocks, MP_KEY(step->sample->extra.block));
    uint64_t offset;
    const char *symbol = block ? NULL : mp_location_symbol(&resolver->machine, location, &offset);
    const struct mp_map *map = mp_machine_map(&resolver->machine, step->space, step->sample->addr);
    /* One site may allocate both a small table and a huge one, so the size class counts too. */
    return block ? (uint64_t)block->origin << 8 |
                       (uint64_t)__builtin_clzll(block->size | 1) / 2 << 2 | 1
           : symbol ? (uintptr_t)symbol
           : map    ? map->start | 2
                    : 0;
}

static void add_footprint(struct mp_resolver *resolver, struct mp_levels *levels,
                          const struct group *group, const struct mp_timed_access *accesses,
                          size_t count)
{
    struct mp_footprint *footprint = mp_vec_push(
        &levels->uses, {accesses->time, accesses[count - 1].time, .low = UINT64_MAX,
                        .size = mp_working_set(accesses, count, resolver->recording->line_size),
                        .tid = (uint32_t)group->tid, .cpu = group->cpu});
    double time = (double)MP_MAX(footprint->last_time - footprint->first_time, 1);
    for (size_t i = 0; i < count && footprint->size; i++) {
        footprint->low = MP_MIN(footprint->low, accesses[i].address);
        footprint->high = MP_MAX(footprint->high, accesses[i].address);
        footprint->heat += (double)accesses[i].weight / time / (double)footprint->size;
    }
}

/* Makes a phase of the oldest pending accesses: up to a change of code, and at most `most`. */
static void close_phase(struct mp_resolver *resolver, struct mp_levels *levels, struct group *group,
                        size_t most)
{
    struct mp_timed_access *pending = group->pending.at;
    size_t count = MP_MIN(mp_first_phase(pending, group->pending.count), most);
    MP_AUTOFREE bool *hot = mp_zalloc(count, sizeof(*hot));
    struct phase phase = {pending->time, mp_split_hot(pending, count, hot), levels->uses.count};
    mp_vec_push(&group->phases, phase);
    for (int heat = 0; heat <= (phase.stretch != 0); heat++) {
        MP_AUTOVEC MP_VEC(struct mp_timed_access) accesses = {0};
        for (size_t i = 0; i < count; i++) {
            if ((phase.stretch && hot[i]) != heat)
                continue;
            mp_vec_push(&accesses, pending[i]);
            if (heat)
                mp_table_get(&levels->hot,
                             MP_KEY(phase.footprint, pending[i].address / phase.stretch));
        }
        if (accesses.count)
            add_footprint(resolver, levels, group, accesses.at, accesses.count);
    }
    group->pending.count -= count;
    memmove(pending, pending + count, group->pending.count * sizeof(*pending));
}

static void collect(const struct mp_query *query, struct mp_levels *levels)
{
    struct mp_resolver *resolver = query->resolver;
    MP_AUTO(mp_pass_deinit) struct mp_pass pass;
    mp_pass_init(&pass, query, 0);
    for (struct mp_step *step; (step = mp_pass_next(&pass));) {
        const struct mp_sample *sample = step->sample;
        if (!sample || !sample->addr)
            continue;
        uint64_t location = mp_resolver_locate(resolver, step->space, sample->addr);
        struct group *group =
            mp_table_get(&levels->groups, MP_KEY(sample->tid, object_of(resolver, step, location)));
        group->cpu = sample->cpu;
        /* If the host stalls a virtual CPU, both timers expire and sample the same access twice. */
        struct mp_timed_access *last =
            group->pending.count ? &group->pending.at[group->pending.count - 1] : NULL;
        if (last && last->address == location && last->ip == sample->ip &&
            sample->time - last->time < MP_SAME_ACCESS) {
            last->weight += step->weight;
            continue;
        }
        mp_vec_push(&group->pending, {location, sample->time, sample->ip, step->weight});
        /* Wait for two phases' worth of accesses, so that enough are left for the last phase. */
        if (group->pending.count == (size_t)2 * PHASE_ACCESSES)
            close_phase(resolver, levels, group, PHASE_ACCESSES);
    }
    mp_table_each (struct group, group, &levels->groups) {
        while (group->pending.count)
            close_phase(resolver, levels, group, SIZE_MAX);
        mp_vec_deinit(&group->pending);
    }
}

/* Threads that range over the same bytes keep one copy of them in a cache that they share. */
static bool same_data(const struct mp_footprint *a, const struct mp_footprint *b)
{
    uint64_t low = MP_MAX(a->low, b->low), high = MP_MIN(a->high, b->high);
    return a->tid != b->tid && low <= high &&
           high - low >= MP_MAX(a->high - a->low, b->high - b->low) / 2;
}

/*
 * The bytes that compete with a footprint for a cache, its own included. A cache keeps what is used
 * most, so only data that is about as hot or hotter counts. `peers` are the footprints that are
 * active at the same time, sorted by address.
 */
static uint64_t pressure_on(const struct mp_cache *cache, const struct mp_footprint *footprint,
                            const footprint_list *peers)
{
    uint64_t total = 0;
    const struct mp_footprint *last = NULL;
    mp_vec_each (each, peers) {
        const struct mp_footprint *peer = *each;
        bool shares_cache = peer->cpu != footprint->cpu && mp_cpuset_has(&cache->cpus, peer->cpu);
        if ((peer->tid != footprint->tid && !shares_cache) || peer->heat * 2 < footprint->heat)
            continue;
        uint64_t counted = last && same_data(last, peer) ? last->size : 0;
        if (peer->size > counted) {
            total += peer->size - counted;
            last = peer;
        }
    }
    return MP_MAX(total, footprint->size);
}

static enum mp_level level_for(const struct mp_topology *topology,
                               const struct mp_footprint *footprint, const footprint_list *peers)
{
    static const enum mp_level by_number[] = {MP_LEVEL_UNKNOWN, MP_LEVEL_L1, MP_LEVEL_L2,
                                              MP_LEVEL_L3, MP_LEVEL_OTHER_CACHE};
    uint32_t best = UINT32_MAX;
    bool known = false;
    mp_vec_each (cache, &topology->caches) {
        if (!mp_cpuset_has(&cache->cpus, footprint->cpu) || cache->level >= MP_COUNT(by_number) ||
            !cache->bytes)
            continue;
        known = true;
        if (cache->level < best &&
            pressure_on(cache, footprint, peers) <= cache->bytes + cache->bytes / 8)
            best = cache->level;
    }
    return !known ? MP_LEVEL_UNKNOWN : best == UINT32_MAX ? MP_LEVEL_RAM : by_number[best];
}

static uint64_t middle_of(const struct mp_footprint *footprint)
{
    return footprint->first_time / 2 + footprint->last_time / 2;
}

static int by_start(const void *left, const void *right)
{
    return MP_COMPARE((*(struct mp_footprint *const *)left)->first_time,
                      (*(struct mp_footprint *const *)right)->first_time);
}

static int by_middle(const void *left, const void *right)
{
    return MP_COMPARE(middle_of(*(struct mp_footprint *const *)left),
                      middle_of(*(struct mp_footprint *const *)right));
}

static void add_peer(footprint_list *peers, struct mp_footprint *footprint)
{
    size_t at = peers->count;
    for (mp_vec_push(peers, footprint); at && peers->at[at - 1]->low > footprint->low; at--)
        peers->at[at] = peers->at[at - 1];
    peers->at[at] = footprint;
}

/* Judges each footprint against those that are active at the middle of its time span. */
static void assign_levels(const struct mp_topology *topology, struct mp_levels *levels)
{
    MP_AUTOVEC footprint_list starting = {0};
    MP_AUTOVEC footprint_list judged = {0};
    MP_AUTOVEC footprint_list peers = {0};
    mp_vec_each (footprint, &levels->uses) {
        if (footprint->size) {
            mp_vec_push(&starting, footprint);
            mp_vec_push(&judged, footprint);
        }
    }
    mp_vec_sort(&starting, by_start);
    mp_vec_sort(&judged, by_middle);
    size_t next = 0;
    mp_vec_each (footprint, &judged) {
        uint64_t now = middle_of(*footprint);
        size_t kept = 0;
        mp_vec_each (peer, &peers)
            if ((*peer)->last_time >= now)
                peers.at[kept++] = *peer;
        peers.count = kept;
        for (; next < starting.count && starting.at[next]->first_time <= now; next++)
            if (starting.at[next]->last_time >= now && peers.count < MAX_PEERS)
                add_peer(&peers, starting.at[next]);
        (*footprint)->level = level_for(topology, *footprint, &peers);
    }
}

void mp_levels_infer(struct mp_levels *levels, const struct mp_query *query)
{
    const struct mp_recording *recording = query->resolver->recording;
    if (levels->known || recording->measure != MP_MEASURE_TIME)
        return;
    *levels = (struct mp_levels){true, MP_TABLE(struct group, 2), MP_TABLE(uint64_t[2], 2),
                                 MP_TABLE(uint64_t, 1)};
    struct mp_query unfiltered = *query;
    unfiltered.filter = NULL;

    MP_AUTO(mp_contention_deinit) struct mp_contention contention;
    free(mp_contention_find(&unfiltered, &(struct mp_contention_options){.ranges_only = true},
                            &contention));
    mp_vec_each (range, &contention.ranges) {
        if (range->span)
            mp_vec_push(&levels->patterns, *range);
        else
            mp_table_get(&levels->contended, &range->location);
    }
    collect(&unfiltered, levels);
    assign_levels(&recording->header->topology, levels);
}

void mp_levels_deinit(struct mp_levels *levels)
{
    mp_table_each (struct group, group, &levels->groups)
        mp_vec_deinit(&group->phases);
    mp_vec_deinit(&levels->uses);
    mp_table_deinit(&levels->groups);
    mp_table_deinit(&levels->hot);
    mp_table_deinit(&levels->contended);
    mp_vec_deinit(&levels->patterns);
}

struct mp_inference mp_levels_lookup(const struct mp_levels *levels, struct mp_resolver *resolver,
                                     const struct mp_step *step)
{
    const struct mp_sample *sample = step->sample;
    if (!levels->known || !sample->addr)
        return (struct mp_inference){0};
    uint64_t location = mp_resolver_locate(resolver, step->space, sample->addr);
    bool contended =
        mp_table_find(&levels->contended, MP_KEY(location & -resolver->recording->line_size));
    mp_vec_each (pattern, &levels->patterns)
        contended |= location - pattern->location < pattern->span;
    const struct group *group =
        mp_table_find(&levels->groups, MP_KEY(sample->tid, object_of(resolver, step, location)));
    if (contended || !group)
        return (struct mp_inference){.contended = contended};
    size_t rank = mp_vec_rank(&group->phases, start, sample->time);
    const struct phase *phase = &group->phases.at[rank ? rank - 1 : 0];
    bool hot = phase->stretch &&
               mp_table_find(&levels->hot, MP_KEY(phase->footprint, location / phase->stretch));
    const struct mp_footprint *footprint = &levels->uses.at[phase->footprint + hot];
    return (struct mp_inference){footprint->level, footprint->level ? footprint->size : 0};
}

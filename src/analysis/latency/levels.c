#include "analysis/latency/levels.h"

#include "mem/working_set.h"
#include "profile/site.h"

enum { PHASE_SIGHTINGS = 1024, MAX_PEERS = 2048, SAME_STOP_NS = 100000 };

/* What one thread used of one object for a while. Hot stretches, if any, are a use of their own. */
struct mp_footprint {
    uint64_t first_time, last_time;
    uint64_t low, high, size; /* the first two are locations */
    double heat;              /* the part of the thread's time that each byte takes */
    uint32_t tid, cpu;
    enum mp_level level;
};

struct phase {
    uint64_t start;
    uint64_t stretch; /* the size of its hot stretches; 0 if it has none */
    size_t use;       /* an index; that of the hot stretches is the next */
};

/* One thread's samples on one object. */
struct group {
    uint64_t tid, object;
    MP_VEC(struct mp_timed_access) pending;
    MP_VEC(struct phase) phases;
    uint32_t cpu;
};

typedef MP_VEC(struct mp_footprint *) uses;

static uint64_t object_of(struct mp_resolver *resolver, const struct mp_step *step,
                          uint64_t location)
{
    const struct mp_block *block =
        mp_table_find(&resolver->memory.blocks, MP_KEY(step->sample->extra.block));
    uint64_t offset;
    const char *symbol = block ? NULL : mp_location_symbol(&resolver->machine, location, &offset);
    const struct mp_map *map = mp_machine_map(&resolver->machine, step->space, step->sample->addr);
    /* One site may allocate both a small table and a huge one. */
    return block ? (uint64_t)block->origin << 8 |
                       (uint64_t)__builtin_clzll(block->size | 1) / 2 << 2 | 1
           : symbol ? (uintptr_t)symbol
           : map    ? map->start | 2
                    : 0;
}

static void add_use(struct mp_resolver *resolver, struct mp_levels *levels,
                    const struct group *group, const struct mp_timed_access *own, size_t count)
{
    struct mp_footprint *use = mp_vec_push(
        &levels->uses, {own->time, own[count - 1].time, .low = UINT64_MAX,
                        .size = mp_working_set(own, count, resolver->recording->line_size),
                        .tid = (uint32_t)group->tid, .cpu = group->cpu});
    double time = (double)MP_MAX(use->last_time - use->first_time, 1);
    for (size_t i = 0; i < count && use->size; i++) {
        use->low = MP_MIN(use->low, own[i].address);
        use->high = MP_MAX(use->high, own[i].address);
        use->heat += (double)own[i].weight / time / (double)use->size;
    }
}

/* Judges the oldest pending sightings: up to a change of code, and `most` of them at most. */
static void close_phase(struct mp_resolver *resolver, struct mp_levels *levels, struct group *group,
                        size_t most)
{
    struct mp_timed_access *pending = group->pending.at;
    size_t count = MP_MIN(mp_first_phase(pending, group->pending.count), most);
    MP_AUTOFREE bool *hot = mp_zalloc(count, sizeof(*hot));
    struct phase phase = {pending->time, mp_split_hot(pending, count, hot), levels->uses.count};
    mp_vec_push(&group->phases, phase);
    for (int heat = 0; heat <= (phase.stretch != 0); heat++) {
        MP_AUTOVEC MP_VEC(struct mp_timed_access) own = {0};
        for (size_t i = 0; i < count; i++) {
            if ((phase.stretch && hot[i]) != heat)
                continue;
            mp_vec_push(&own, pending[i]);
            if (heat)
                mp_table_get(&levels->hot, MP_KEY(phase.use, pending[i].address / phase.stretch));
        }
        if (own.count)
            add_use(resolver, levels, group, own.at, own.count);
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
        /* While a host holds up the CPU, both timers expire, and then sample one stop twice. */
        struct mp_timed_access *last =
            group->pending.count ? &group->pending.at[group->pending.count - 1] : NULL;
        if (last && last->address == location && last->ip == sample->ip &&
            sample->time - last->time < SAME_STOP_NS) {
            last->weight += step->weight;
            continue;
        }
        mp_vec_push(&group->pending, {location, sample->time, sample->ip, step->weight});
        /* Waiting for twice as many leaves enough for the last phase. */
        if (group->pending.count == (size_t)2 * PHASE_SIGHTINGS)
            close_phase(resolver, levels, group, PHASE_SIGHTINGS);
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
 * A cache keeps what is used most, so data competes only with what is about as hot as itself, or
 * hotter. `peers` are the uses of that time, in order of address.
 */
static uint64_t pressure_on(const struct mp_cache *cache, const struct mp_footprint *use,
                            const uses *peers)
{
    uint64_t total = 0;
    const struct mp_footprint *last = NULL;
    mp_vec_each (each, peers) {
        const struct mp_footprint *peer = *each;
        bool beside = peer->cpu != use->cpu && mp_cpuset_has(&cache->cpus, peer->cpu);
        if ((peer->tid != use->tid && !beside) || peer->heat * 2 < use->heat)
            continue;
        uint64_t counted = last && same_data(last, peer) ? last->size : 0;
        if (peer->size > counted) {
            total += peer->size - counted;
            last = peer;
        }
    }
    return MP_MAX(total, use->size);
}

static enum mp_level level_for(const struct mp_topology *topology, const struct mp_footprint *use,
                               const uses *peers)
{
    static const enum mp_level by_number[] = {MP_LEVEL_UNKNOWN, MP_LEVEL_L1, MP_LEVEL_L2,
                                              MP_LEVEL_L3, MP_LEVEL_OTHER_CACHE};
    uint32_t best = UINT32_MAX;
    bool known = false;
    mp_vec_each (cache, &topology->caches) {
        if (!mp_cpuset_has(&cache->cpus, use->cpu) || cache->level >= MP_COUNT(by_number) ||
            !cache->bytes)
            continue;
        known = true;
        if (cache->level < best &&
            pressure_on(cache, use, peers) <= cache->bytes + cache->bytes / 8)
            best = cache->level;
    }
    return !known ? MP_LEVEL_UNKNOWN : best == UINT32_MAX ? MP_LEVEL_RAM : by_number[best];
}

static uint64_t middle_of(const struct mp_footprint *use)
{
    return use->first_time / 2 + use->last_time / 2;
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

static void add_peer(uses *peers, struct mp_footprint *use)
{
    size_t at = peers->count;
    for (mp_vec_push(peers, use); at && peers->at[at - 1]->low > use->low; at--)
        peers->at[at] = peers->at[at - 1];
    peers->at[at] = use;
}

/* Each use is judged against those that are under way at its middle. */
static void assign_levels(const struct mp_topology *topology, struct mp_levels *levels)
{
    MP_AUTOVEC uses starting = {0};
    MP_AUTOVEC uses judged = {0};
    MP_AUTOVEC uses peers = {0};
    mp_vec_each (use, &levels->uses) {
        if (use->size) {
            mp_vec_push(&starting, use);
            mp_vec_push(&judged, use);
        }
    }
    mp_vec_sort(&starting, by_start);
    mp_vec_sort(&judged, by_middle);
    size_t next = 0;
    mp_vec_each (use, &judged) {
        uint64_t now = middle_of(*use);
        size_t kept = 0;
        mp_vec_each (peer, &peers)
            if ((*peer)->last_time >= now)
                peers.at[kept++] = *peer;
        peers.count = kept;
        for (; next < starting.count && starting.at[next]->first_time <= now; next++)
            if (starting.at[next]->last_time >= now && peers.count < MAX_PEERS)
                add_peer(&peers, starting.at[next]);
        (*use)->level = level_for(topology, *use, &peers);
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
               mp_table_find(&levels->hot, MP_KEY(phase->use, location / phase->stretch));
    const struct mp_footprint *use = &levels->uses.at[phase->use + hot];
    return (struct mp_inference){use->level, use->level ? use->size : 0};
}

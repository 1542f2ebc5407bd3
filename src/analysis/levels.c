#include "analysis/levels.h"

#include "analysis/site.h"
#include "mem/working_set.h"

enum { MAX_SIGHTINGS = 4096, MAX_PEERS = 256, PAGE_SHIFT = 12 };
enum { COLD, HOT, PARTS };

/* One thread's samples on one object. Its hot pages, if it has such, are judged apart. */
struct group {
    uint64_t tid, object;
    MP_VEC(struct mp_sighting) sightings;
    uint64_t weight, first_time, last_time;
    uint32_t cpu;
    struct part {
        uint64_t size;
        double heat; /* per byte */
        enum mp_level level;
    } parts[PARTS];
};

static uint64_t object_of(struct mp_profile *profile, const struct mp_step *step, uint64_t location)
{
    const struct mp_block *block =
        mp_table_find(&profile->memory.blocks, MP_KEY(step->sample->extra.block));
    uint64_t offset;
    const char *symbol = block ? NULL : mp_location_symbol(profile, location, &offset);
    const struct mp_map *map = mp_machine_map(&profile->machine, step->space, step->sample->addr);
    /* One site may allocate both a small table and a huge one. */
    return block ? (uint64_t)block->origin << 8 |
                       (uint64_t)__builtin_clzll(block->size | 1) / 2 << 2 | 1
           : symbol ? (uintptr_t)symbol
           : map    ? map->start | 2
                    : 0;
}

static void collect(struct mp_profile *profile, struct mp_levels *levels)
{
    struct mp_step step;
    for (mp_profile_begin(profile, &step); mp_profile_next(profile, &step);) {
        const struct mp_sample *sample = step.sample;
        if (!sample || !sample->addr)
            continue;
        uint64_t location = mp_profile_locate(profile, step.space, sample->addr);
        struct group *group =
            mp_table_get(&levels->groups, MP_KEY(sample->tid, object_of(profile, &step, location)));
        if (!group->weight)
            group->first_time = sample->time;
        group->last_time = sample->time;
        group->weight += step.weight;
        group->cpu = sample->cpu;
        if (group->sightings.count < MAX_SIGHTINGS)
            mp_vec_push(&group->sightings, {location, sample->time, step.weight});
    }
}

static void estimate(struct mp_levels *levels, struct group *group, uint64_t line_size)
{
    size_t count = group->sightings.count;
    MP_AUTOFREE bool *hot = mp_zalloc(count, sizeof(*hot));
    bool split = mp_split_hot_pages(group->sightings.at, count, hot);
    for (int which = COLD; which < PARTS; which++) {
        MP_AUTOVEC MP_VEC(struct mp_sighting) own = {0};
        for (size_t i = 0; i < count; i++) {
            if ((split && hot[i]) != which)
                continue;
            mp_vec_push(&own, group->sightings.at[i]);
            if (which == HOT)
                mp_table_get(&levels->hot_pages,
                             MP_KEY(group->tid, group->sightings.at[i].address >> PAGE_SHIFT));
        }
        struct part *part = &group->parts[which];
        part->size = mp_working_set(own.at, own.count, line_size);
        double time = (double)MP_MAX(group->last_time - group->first_time, 1);
        part->heat = part->size ? (double)group->weight * (double)own.count / (double)count / time /
                                      (double)part->size
                                : 0;
    }
    mp_vec_deinit(&group->sightings);
}

/* A cache keeps what is used most, so data competes only with what is about as hot as itself, or
 * hotter. */
static uint64_t pressure_on(const struct group *group, const struct part *part,
                            struct group *const *peers, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const struct group *peer = peers[i];
        uint64_t from = MP_MAX(peer->first_time, group->first_time);
        uint64_t to = MP_MIN(peer->last_time, group->last_time);
        for (const struct part *other = peer->parts; other < peer->parts + PARTS; other++)
            if (to >= from && to - from >= (group->last_time - group->first_time) / 2 &&
                other->heat * 2 >= part->heat)
                total += other->size;
    }
    return MP_MAX(total, part->size);
}

static enum mp_level level_for(const struct mp_topology *topology, uint32_t cpu, uint64_t size)
{
    static const enum mp_level by_number[] = {MP_LEVEL_UNKNOWN, MP_LEVEL_L1, MP_LEVEL_L2,
                                              MP_LEVEL_L3, MP_LEVEL_OTHER_CACHE};
    uint32_t best = UINT32_MAX;
    bool known = false;
    mp_vec_each (cache, &topology->caches) {
        bool serves = mp_cpuset_has(&cache->cpus, cpu) && cache->level < MP_COUNT(by_number);
        known |= serves;
        if (serves && size <= cache->bytes + cache->bytes / 8)
            best = MP_MIN(best, cache->level);
    }
    return !known || !size ? MP_LEVEL_UNKNOWN : best == UINT32_MAX ? MP_LEVEL_RAM : by_number[best];
}

static int by_thread_and_weight(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    return a->tid != b->tid ? MP_COMPARE(a->tid, b->tid) : MP_COMPARE(b->weight, a->weight);
}

static void assign_levels(struct mp_profile *profile, struct mp_levels *levels)
{
    MP_AUTOVEC MP_VEC(struct group *) all = {0};
    mp_table_each (struct group, group, &levels->groups) {
        estimate(levels, group, profile->line_size);
        mp_vec_push(&all, group);
    }
    mp_vec_sort(&all, by_thread_and_weight);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.at[end]->tid == all.at[first]->tid)
            end++;
        for (size_t i = first; i < end; i++)
            for (struct part *part = all.at[i]->parts; part < all.at[i]->parts + PARTS; part++)
                if (part->size)
                    part->level = level_for(&profile->header->topology, all.at[i]->cpu,
                                            pressure_on(all.at[i], part, all.at + first,
                                                        MP_MIN(end - first, MAX_PEERS)));
    }
}

void mp_levels_infer(struct mp_profile *profile)
{
    if (profile->levels || profile->measure != MP_MEASURE_TIME)
        return;
    struct mp_levels *levels = mp_zalloc(1, sizeof(*levels));
    *levels = (struct mp_levels){MP_TABLE(struct group, 2), MP_TABLE(uint64_t[2], 2),
                                 MP_TABLE(uint64_t, 1)};
    /* What a filter leaves out still shares the caches. */
    __auto_type filter = profile->filter;
    profile->filter = NULL;
    MP_AUTO(mp_contention_deinit) struct mp_contention contention;
    free(mp_contention_find(profile, &(struct mp_contention_options){.ranges_only = true},
                            &contention));
    mp_vec_each (range, &contention.ranges) {
        if (range->span)
            mp_vec_push(&levels->patterns, *range);
        else
            mp_table_get(&levels->contended, &range->location);
    }
    collect(profile, levels);
    assign_levels(profile, levels);
    profile->filter = filter;
    profile->levels = levels;
    profile->counted = false;
}

void mp_levels_destroy(struct mp_levels *levels)
{
    if (!levels)
        return;
    mp_table_deinit(&levels->groups);
    mp_table_deinit(&levels->hot_pages);
    mp_table_deinit(&levels->contended);
    mp_vec_deinit(&levels->patterns);
    free(levels);
}

struct mp_inference mp_levels_lookup(struct mp_profile *profile, const struct mp_step *step)
{
    const struct mp_levels *levels = profile->levels;
    const struct mp_sample *sample = step->sample;
    if (!sample->addr)
        return (struct mp_inference){0};
    uint64_t location = mp_profile_locate(profile, step->space, sample->addr);
    bool contended = mp_table_find(&levels->contended, MP_KEY(location & -profile->line_size));
    mp_vec_each (pattern, &levels->patterns)
        contended |= location - pattern->location < pattern->span;
    const struct group *group =
        mp_table_find(&levels->groups, MP_KEY(sample->tid, object_of(profile, step, location)));
    if (contended || !group)
        return (struct mp_inference){.contended = contended};
    const struct part *part =
        &group->parts[mp_table_find(&levels->hot_pages, MP_KEY(sample->tid, location >> PAGE_SHIFT))
                          ? HOT
                          : COLD];
    return (struct mp_inference){part->level, part->level ? part->size : 0};
}

#include "record/probe/lost_addresses.h"

#include "base/clock.h"
#include "record/probe/worth.h"

#include <sys/mman.h>

/* Bursts may take this part of the wall time, beyond an allowance that serves short runs. */
#define BUDGET_SHARE 0.0025
#define ALLOWANCE ((int64_t)(8 * MP_MS))
/* What a burst saw stands for the samples up to this long after it. */
#define FRESH (100 * MP_MS)

enum { MAX_SITES = 4096, MAX_OBJECTS = 4096 };

/* One thread at one sampled address. */
struct site {
    uint64_t life, ip;
    uint64_t sampled_at, burst_at;
    uint32_t samples, next_try; /* a burst that sees nothing doubles the samples to wait for */
    uint8_t used[MP_MAX_PATHS]; /* each address is lent to one sample */
    struct mp_burst burst;
};

/* The last address that any thread of a process was seen to access from one instruction. */
struct object {
    uint64_t space, ip, address;
    uint64_t used_at;
    uint32_t pid;
};

void mp_lost_addresses_init(struct mp_lost_addresses *lost, struct mp_open_threads *threads,
                            struct mp_live_resolver *resolver)
{
    *lost = (struct mp_lost_addresses){threads, resolver, MP_TABLE(struct site, 2),
                                       MP_TABLE(struct object, 2),
                                       .budget = mp_budget(BUDGET_SHARE, ALLOWANCE)};
}

void mp_lost_addresses_deinit(struct mp_lost_addresses *lost)
{
    mp_table_deinit(&lost->sites);
    mp_table_deinit(&lost->objects);
}

static uint64_t worth_of_site(const void *entry, void *machine)
{
    const struct site *site = entry;
    return mp_machine_has_life(machine, site->life)
               ? mp_worth(site->sampled_at, site->samples, site->burst_at || site->next_try)
               : 0;
}

static uint64_t worth_of_object(const void *entry, void *machine)
{
    const struct object *object = entry;
    return mp_machine_has_space(machine, object->pid, object->space) ? object->used_at : 0;
}

/* Whether the instruction went to the same address every time. */
static bool is_steady(const struct mp_executions *path)
{
    for (size_t i = 1; i < path->count; i++)
        if (path->addresses[i] != path->addresses[0])
            return false;
    return path->count > 2;
}

static bool needs_burst(const struct site *site, uint64_t time)
{
    bool spent = false;
    for (size_t i = 0; i < MP_MAX_PATHS; i++) {
        const struct mp_executions *path = &site->burst.paths[i];
        spent |= path->count && site->used[i] == path->count;
    }
    return site->samples >= site->next_try && (spent || time > site->burst_at + FRESH);
}

/* Once half of the allowance is gone, the rest is kept for sites that are sampled again. */
static bool can_afford(struct mp_lost_addresses *lost, const struct site *site, uint64_t time)
{
    return mp_budget_left(&lost->budget, time) > (site->samples > 2 ? 0 : ALLOWANCE / 2);
}

static void run_burst(struct mp_lost_addresses *lost, const struct mp_stopped_thread *thread,
                      const struct mp_blame *blame, struct site *site)
{
    struct mp_burst burst;
    mp_burst_ends ends;
    const bool joins = blame->resolution == MP_UNKNOWN_PATH;
    lost->budget.left -=
        (int64_t)mp_run_burst(lost->threads, lost->resolver, thread->sample->tid,
                              joins ? blame->paths : (const uint64_t[MP_MAX_PATHS]){blame->ip},
                              joins ? site->ip : 0, &burst, ends);
    if (!(joins ? burst.arrivals : burst.paths[0].count)) {
        site->next_try = site->samples + MP_MIN(site->samples, MP_BURST_HITS);
        return;
    }
    *site = (struct site){site->life, site->ip,      site->sampled_at,
                          mp_now(),   site->samples, .burst = burst};
    mp_table_trim(&lost->objects, &lost->objects_limit, MAX_OBJECTS, worth_of_object,
                  thread->machine);
    for (const struct mp_executions *path = burst.paths; path < burst.paths + MP_MAX_PATHS;
         path++) {
        if (!path->count)
            continue;
        const struct object seen = {thread->space->id, path->access.ip, path->addresses[0],
                                    site->sampled_at, thread->space->pid};
        *(struct object *)mp_table_get(&lost->objects, MP_KEY(seen.space, seen.ip)) = seen;
    }
}

/* Keeps the instruction, and puts the address aside as one that only names the object. */
static struct mp_blame in_object(struct mp_blame access, uint64_t address, uint8_t flags)
{
    access.resolution = MP_OBJECT_ONLY;
    access.flags |= flags;
    access.address = 0;
    access.nearby = (struct mp_nearby){
        address,       0,   (uint8_t)(access.size <= 64 ? access.size : 0), (uint8_t)access.op,
        access.locked, true};
    return access;
}

/*
 * `own` is the address that the sample's registers give if it took this path, or 0. On another path
 * they would give one that was never accessed, so it counts only if the burst saw it too.
 */
static struct mp_blame take_path(struct site *site, size_t index, uint64_t own, bool fresh)
{
    const struct mp_executions *path = &site->burst.paths[index];
    struct mp_blame access = path->access;
    bool seen = !own && fresh && is_steady(path);
    for (size_t i = 0; i < path->count; i++)
        seen |= path->addresses[i] == own;
    access.flags = (access.flags & MP_ACCESS_FRAME) | MP_ACCESS_STALL;
    if (seen) {
        access.flags |= MP_ACCESS_INFERRED;
        access.address = own ? own : access.address;
        return access;
    }
    return fresh && site->used[index] < path->count
               ? in_object(access, path->addresses[site->used[index]++], MP_ACCESS_BORROWED)
               : in_object(access, path->addresses[0], 0);
}

/*
 * A branch seldom stalls and an access may, so the paths with an access share the samples, in
 * proportion to how often they ran. If none ran, the sample stays a doubtful one, for probes to
 * settle.
 */
static struct mp_blame choose_path(struct site *site, const struct mp_stopped_thread *thread,
                                   struct mp_blame blame, bool fresh)
{
    const struct mp_executions *paths = site->burst.paths;
    double total = 0;
    for (size_t i = 0; i < MP_MAX_PATHS; i++)
        total += paths[i].count ? paths[i].frequency : 0;
    double lot = total * (double)(mp_hash(&thread->sample->time, 1) >> 16 & UINT16_MAX) / 0x10000;
    for (size_t i = 0; i < MP_MAX_PATHS; i++) {
        lot -= paths[i].count ? paths[i].frequency : 0;
        if (lot < 0)
            return take_path(site, i,
                             mp_address_on_path(&thread->routine, &thread->stop, blame.paths[i]),
                             fresh);
    }
    blame.resolution = site->burst.arrivals ? MP_NO_ACCESS : blame.resolution;
    return blame;
}

static bool is_data(const struct mp_stopped_thread *thread, uint64_t address)
{
    const struct mp_map *map =
        address ? mp_machine_map(thread->machine, thread->space, address) : NULL;
    return map && map->prot & PROT_READ;
}

struct mp_blame mp_find_lost_address(struct mp_lost_addresses *lost,
                                     const struct mp_stopped_thread *thread, struct mp_blame blame)
{
    if (blame.resolution != MP_UNKNOWN_BASE && blame.resolution != MP_UNKNOWN_PATH)
        return blame;
    const uint64_t time = thread->sample->time;
    mp_table_trim(&lost->sites, &lost->sites_limit, MAX_SITES, worth_of_site, thread->machine);
    struct site *site = mp_table_get(&lost->sites, MP_KEY(thread->life, thread->stop.ip));
    site->sampled_at = time;
    site->samples++;
    if (lost->threads && needs_burst(site, time) && can_afford(lost, site, time))
        run_burst(lost, thread, &blame, site);
    const bool fresh = time <= site->burst_at + FRESH;
    if (blame.resolution == MP_UNKNOWN_PATH)
        return choose_path(site, thread, blame, fresh);
    if (fresh && site->used[0] < site->burst.paths[0].count)
        return take_path(site, 0, 0, true);
    if (is_data(thread, blame.object))
        return in_object(blame, blame.object, 0);
    struct object *object = mp_table_find(&lost->objects, MP_KEY(thread->space->id, blame.ip));
    if (!object)
        return blame;
    object->used_at = time;
    return in_object(blame, object->address, 0);
}

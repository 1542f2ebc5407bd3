#include "analysis/numa.h"

#include "analysis/report/data_keys.h"
#include "profile/data_name.h"
#include "profile/site.h"

/* Remote traffic below this share is not listed. */
#define WORTH_LISTING 0.02
enum { LEAST_SAMPLES = 10, MAX_OBJECTS = 64, PAGE = 4096 };

/*
 * To tell whether nodes share an object, it is divided into stretches of three sizes (grains). The
 * smallest grain whose stretches were revisited often enough decides.
 */
enum { GRAINS = 3, ENOUGH_REVISITS = 16 };
static const unsigned grain_shifts[GRAINS] = {12, 16, 21};

struct object {
    const char *name;
    struct mp_traffic local, remote;
    uint64_t written, samples;
    uint64_t revisits[GRAINS], crossings[GRAINS]; /* a crossing is a revisit from another node */
};

/* An object's accesses from one node to another. */
struct route {
    uint64_t object, cpu_node, data_node;
    uint64_t samples;
};

/* Which node last used a stretch of an object. */
struct stretch {
    uint64_t object, stretch_and_grain;
    int node; /* plus one */
};

/* A part of an object that was accessed remotely. Its page faults show who touched it first. */
struct chunk {
    uint64_t object, number;
    uint64_t low, high; /* locations */
    uint64_t last_time;
};

struct fault {
    uint64_t location, time, period;
    uint32_t site, tid;
    int node;
};

struct collector {
    struct mp_resolver *resolver;
    struct mp_key_context context;
    struct mp_table objects, routes, stretches, chunks, threads;
    MP_VEC(struct fault) faults;
};

static void collector_deinit(struct collector *collector)
{
    mp_key_context_deinit(&collector->context);
    mp_table_deinit(&collector->objects);
    mp_table_deinit(&collector->routes);
    mp_table_deinit(&collector->stretches);
    mp_table_deinit(&collector->chunks);
    mp_table_deinit(&collector->threads);
    mp_vec_deinit(&collector->faults);
}

static void count(struct mp_traffic *traffic, const struct mp_step *step)
{
    traffic->samples++;
    traffic->weight += step->weight;
    traffic->latency += step->sample->weight;
    traffic->timed += step->sample->weight != 0;
}

static void add_to_stretch(struct collector *collector, struct object *object, uint64_t location,
                           int node)
{
    for (size_t grain = 0; grain < GRAINS; grain++) {
        struct stretch *stretch = mp_table_get(
            &collector->stretches,
            MP_KEY((uintptr_t)object->name, (location >> grain_shifts[grain]) * GRAINS + grain));
        object->revisits[grain] += stretch->node != 0;
        object->crossings[grain] += stretch->node && stretch->node != node + 1;
        stretch->node = node + 1;
    }
}

/* Faults and accesses are both only sampled, so they are matched by whole blocks and variables. */
static void add_to_chunk(struct collector *collector, const struct mp_step *step, uint64_t object,
                         uint64_t location)
{
    const uint64_t address = step->sample->addr;
    const struct mp_block *block =
        mp_table_find(&collector->resolver->memory.blocks, MP_KEY(step->sample->extra.block));
    uint64_t before = 0, after = 0;
    if (block && address - block->address < block->size) {
        before = address - block->address;
        after = block->size - before - 1;
    } else if (!mp_location_symbol(&collector->resolver->machine, location, &before)) {
        before = 0;
    }
    uint64_t low = (location - MP_MIN(before, (uint32_t)location)) & -(uint64_t)PAGE;
    struct chunk *chunk = mp_table_get(
        &collector->chunks, MP_KEY(object, (before ? low : location) >> grain_shifts[GRAINS - 1]));
    chunk->low = chunk->high ? MP_MIN(chunk->low, low) : low;
    chunk->high = MP_MAX(chunk->high, (location + after) | (PAGE - 1));
    chunk->last_time = step->sample->time;
}

static void add_access(struct collector *collector, struct mp_numa *numa,
                       const struct mp_step *step)
{
    const struct mp_recording *recording = collector->resolver->recording;
    const struct mp_topology *topology = &recording->header->topology;
    const struct mp_sample *sample = step->sample;
    int from = mp_topology_locate(topology, sample->cpu).node;
    int to = mp_recording_data_node(recording, sample);
    if (from < 0 || to < 0) {
        count(&numa->unknown, step);
        return;
    }
    count(&((struct mp_numa_cell *)mp_table_get(&numa->cells, MP_KEY((uint64_t)from, (uint64_t)to)))
               ->traffic,
          step);
    count(from == to ? &numa->local : &numa->remote, step);
    if (topology->nodes.count < 2)
        return;
    struct mp_numa_thread *thread = mp_table_get(&collector->threads, MP_KEY(sample->tid));
    thread->comm = step->comm;
    count(from == to ? &thread->local : &thread->remote, step);
    uint64_t name = mp_data_aspect(&collector->context, step, MP_DATA_OBJECT);
    struct object *object = mp_table_get(&collector->objects, &name);
    count(from == to ? &object->local : &object->remote, step);
    object->samples++;
    object->written += step->source.op & MP_OP_STORE || step->source.locked ||
                       sample->extra.nearby.op & MP_OP_STORE;
    ((struct route *)mp_table_get(&collector->routes, MP_KEY(name, (uint64_t)from, (uint64_t)to)))
        ->samples++;
    uint64_t location = mp_resolver_locate(collector->resolver, step->space, sample->addr);
    add_to_stretch(collector, object, location, from);
    if (from != to)
        add_to_chunk(collector, step, name, location);
}

static void add_fault(struct collector *collector, const struct mp_step *step)
{
    const struct mp_topology *topology = &collector->resolver->recording->header->topology;
    const struct mp_sample *sample = step->sample;
    struct mp_data_access access = mp_data_access_of(collector->resolver, step->space, sample->ip,
                                                     sample->extra.callers, sample->addr);
    mp_vec_push(&collector->faults, {access.location, sample->time, MP_MAX(sample->period, 1),
                                     access.caller ? access.caller - 1 : access.site, sample->tid,
                                     mp_topology_locate(topology, sample->cpu).node});
}

static int by_location(const void *left, const void *right)
{
    return MP_COMPARE(((const struct fault *)left)->location,
                      ((const struct fault *)right)->location);
}

/* Finds the code that took most of the object's page faults, on `node` unless that is -1. */
static void find_first_touch(struct collector *collector, struct mp_numa_object *object, int node)
{
    struct fault_source {
        uint64_t line;
        uint64_t samples, faults; /* `faults` is how many the samples stand for */
    };
    MP_AUTO(mp_table_deinit) struct mp_table sources = MP_TABLE(struct fault_source, 1);
    MP_AUTO(mp_table_deinit) struct mp_table counted = MP_TABLE(uint64_t, 1);
    struct mp_sites *sites = &collector->resolver->sites;
    uint64_t most = 0;
    mp_table_each (struct chunk, chunk, &collector->chunks) {
        if (chunk->object != (uintptr_t)object->name)
            continue;
        for (size_t i = mp_vec_rank(&collector->faults, location, chunk->low - 1);
             i < collector->faults.count && collector->faults.at[i].location <= chunk->high; i++) {
            const struct fault *fault = &collector->faults.at[i];
            if ((node >= 0 && fault->node != node) || fault->time > chunk->last_time ||
                mp_table_find(&counted, MP_KEY(i)))
                continue;
            mp_table_get(&counted, MP_KEY(i));
            const struct mp_frame *frame = mp_site_frame(mp_site_at(sites, fault->site), true);
            const char *line = mp_frame_text(sites, frame);
            const char *function =
                frame && frame->function ? frame->function : mp_site_label(sites, fault->site);
            struct fault_source *source =
                mp_table_get(&sources, MP_KEY((uintptr_t)(line ? line : function)));
            source->samples++;
            source->faults += fault->period;
            if (source->faults > most) {
                most = source->faults;
                object->faults = source->samples;
                object->touched_by = function;
                object->touched_at = line;
                object->touching_tid = fault->tid;
            }
        }
    }
}

static bool has_memory(const struct mp_topology *topology, int id)
{
    mp_vec_each (node, &topology->nodes)
        if ((int)node->id == id)
            return node->bytes;
    return true;
}

static bool is_partitioned(const struct object *object)
{
    size_t grain = 0;
    while (grain + 1 < GRAINS && object->revisits[grain] < ENOUGH_REVISITS)
        grain++;
    return object->crossings[grain] * 5 < object->revisits[grain];
}

static const char *advice_for(struct mp_resolver *resolver, const struct mp_numa_object *object)
{
    switch (object->remedy) {
    case MP_PLACE_BIND:
        return mp_resolver_text(
            resolver,
            "It is used from node %d. Bind it there (mbind, numa_alloc_onnode), "
            "or initialise it in the thread that uses it.",
            object->cpu_node);
    case MP_PLACE_IN_PARALLEL:
        return "Each node uses its own part of it. Initialise in parallel, so that each thread "
               "first touches the part that it will use.";
    case MP_PLACE_REPLICATE:
        return "Several nodes read the same parts of it, and next to no writes were sampled. If it "
               "is read-only, replicate it on each node; else interleave it.";
    case MP_PLACE_INTERLEAVE:
        return "Several nodes use the same parts of it, and it is written. Interleave it "
               "(numa_alloc_interleaved, or numactl --interleave=all).";
    default:
        return mp_resolver_text(resolver,
                                "Node %d has no memory, so no placement is local to it. Run these "
                                "threads on a node that has (numactl --cpunodebind).",
                                object->cpu_node);
    }
}

/* Chooses the remedy. It goes by sample counts, since a store's weight may not be a latency. */
static void advise(struct collector *collector, const struct object *from,
                   struct mp_numa_object *object)
{
    const struct mp_topology *topology = &collector->resolver->recording->header->topology;
    uint64_t most = 0, own = 0;
    mp_table_each (struct route, route, &collector->routes) {
        if (route->object == (uintptr_t)from->name && route->cpu_node != route->data_node &&
            route->samples > most) {
            most = route->samples;
            object->cpu_node = (int)route->cpu_node;
            object->data_node = (int)route->data_node;
        }
    }
    mp_table_each (struct route, route, &collector->routes)
        if (route->object == (uintptr_t)from->name && route->cpu_node == (uint64_t)object->cpu_node)
            own += route->samples;
    object->remedy = !has_memory(topology, object->cpu_node) ? MP_PLACE_MOVE_THREADS
                     : own * 10 >= from->samples * 9         ? MP_PLACE_BIND
                     : is_partitioned(from)                  ? MP_PLACE_IN_PARALLEL
                     : from->written * 200 < from->samples   ? MP_PLACE_REPLICATE
                                                             : MP_PLACE_INTERLEAVE;
    object->advice = advice_for(collector->resolver, object);
}

/* Stores often have no latency and then weigh almost nothing, so their number counts too. */
static bool is_worth_listing(const struct mp_numa *numa, const struct mp_traffic *remote)
{
    double all = (double)(numa->local.samples + numa->remote.samples);
    return remote->samples >= LEAST_SAMPLES &&
           (mp_numa_share(numa, remote) >= WORTH_LISTING ||
            (double)(remote->samples - remote->timed) >= WORTH_LISTING * all);
}

static int most_remote_object(const void *left, const void *right)
{
    return MP_COMPARE(((const struct object *)right)->remote.weight,
                      ((const struct object *)left)->remote.weight);
}

static int most_remote_thread(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_numa_thread *)right)->remote.weight,
                      ((const struct mp_numa_thread *)left)->remote.weight);
}

struct mp_error *mp_numa_build(const struct mp_query *query, struct mp_numa *numa)
{
    struct mp_resolver *resolver = query->resolver;
    const struct mp_recording *recording = resolver->recording;
    *numa = (struct mp_numa){.cells = MP_TABLE(struct mp_numa_cell, 2)};
    const char *lack = mp_recording_lacks(recording, PERF_SAMPLE_ADDR);
    if (lack || !recording->header->topology.nodes.count)
        return mp_error(MP_ERROR_UNSUPPORTED, "%s has no %s.", recording->file.name,
                        lack ? lack : "NUMA topology. Record with memprof record");
    MP_AUTO(collector_deinit)
    struct collector collector = {resolver,
                                  .objects = MP_TABLE(struct object, 1),
                                  .routes = MP_TABLE(struct route, 3),
                                  .stretches = MP_TABLE(struct stretch, 2),
                                  .chunks = MP_TABLE(struct chunk, 2),
                                  .threads = MP_TABLE(struct mp_numa_thread, 1)};
    MP_TRY(mp_key_context_init(&collector.context, resolver, NULL, 0));
    mp_vec_each (role, &recording->roles)
        numa->first_touch |= role->faults;
    MP_AUTO(mp_pass_deinit) struct mp_pass pass;
    mp_pass_init(&pass, query, MP_PASS_SUMMARY | MP_PASS_ALL_EVENTS);
    for (struct mp_step *step; (step = mp_pass_next(&pass));) {
        const struct mp_event_role *role =
            step->sample && step->sample->addr ? &recording->roles.at[step->sample->event] : NULL;
        if (role && role->faults)
            add_fault(&collector, step);
        else if (role && !role->ignored)
            add_access(&collector, numa, step);
    }
    numa->summary = pass.summary;
    mp_vec_sort(&collector.faults, by_location);
    mp_table_sort(&collector.objects, most_remote_object);
    mp_table_each (struct object, object, &collector.objects) {
        if (numa->objects.count == MAX_OBJECTS || !is_worth_listing(numa, &object->remote))
            continue;
        struct mp_numa_object *listed =
            mp_vec_push(&numa->objects, {object->name, object->local, object->remote});
        advise(&collector, object, listed);
        /*
         * A page lies on the node that first touched it, unless a memory policy or a shortage put
         * it elsewhere.
         */
        find_first_touch(&collector, listed, listed->data_node);
        if (!listed->touched_by)
            find_first_touch(&collector, listed, -1);
    }
    mp_table_each (struct mp_numa_thread, thread, &collector.threads)
        if (is_worth_listing(numa, &thread->remote))
            mp_vec_push(&numa->threads, *thread);
    mp_vec_sort(&numa->threads, most_remote_thread);
    return NULL;
}

void mp_numa_deinit(struct mp_numa *numa)
{
    mp_table_deinit(&numa->cells);
    mp_vec_deinit(&numa->objects);
    mp_vec_deinit(&numa->threads);
}

struct mp_traffic mp_numa_between(const struct mp_numa *numa, uint32_t cpu_node, uint32_t data_node)
{
    const struct mp_numa_cell *cell = mp_table_find(&numa->cells, MP_KEY(cpu_node, data_node));
    return cell ? cell->traffic : (struct mp_traffic){0};
}

double mp_numa_share(const struct mp_numa *numa, const struct mp_traffic *traffic)
{
    return traffic->weight
               ? (double)traffic->weight / (double)(numa->local.weight + numa->remote.weight)
               : 0;
}

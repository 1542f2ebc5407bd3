#include "analysis/numa.h"

#include "analysis/datum.h"
#include "analysis/keys.h"
#include "analysis/site.h"

/* Less remote traffic than this is no finding. */
#define WORTH_LISTING 0.005
enum { MAX_OBJECTS = 64, MAX_FAULTS = 1 << 20, CHUNK_SHIFT = 21 };

struct object {
    const char *name;
    struct mp_traffic local, remote;
    uint64_t written, samples;
};

/* An object's accesses from one node to another. */
struct route {
    uint64_t object, cpu_node, data_node;
    uint64_t weight;
};

/* A stretch of an object. Its bounds find the object's faults; its users, whether nodes share it.
 */
struct chunk {
    uint64_t object, number;
    uint64_t low, high; /* locations */
    uint64_t samples, crossings;
    int last_node;
};

struct fault {
    uint64_t location;
    uint32_t site, tid;
};

struct survey {
    struct mp_profile *profile;
    struct mp_lens lens;
    struct mp_table objects, routes, chunks, threads;
    MP_VEC(struct fault) faults;
};

static void survey_deinit(struct survey *survey)
{
    mp_lens_deinit(&survey->lens);
    mp_table_deinit(&survey->objects);
    mp_table_deinit(&survey->routes);
    mp_table_deinit(&survey->chunks);
    mp_table_deinit(&survey->threads);
    mp_vec_deinit(&survey->faults);
}

static void count(struct mp_traffic *traffic, const struct mp_step *step)
{
    traffic->samples++;
    traffic->weight += step->weight;
    traffic->latency += step->sample->weight;
    traffic->timed += step->sample->weight != 0;
}

static void add_to_chunk(struct survey *survey, const struct mp_step *step, uint64_t object,
                         int node)
{
    struct mp_profile *profile = survey->profile;
    uint64_t address = step->sample->addr,
             location = mp_profile_locate(profile, step->space, address), before = 0, after = 0;
    const struct mp_block *block =
        mp_table_find(&profile->memory.blocks, MP_KEY(step->sample->extra.block));
    struct chunk *chunk = mp_table_get(&survey->chunks, MP_KEY(object, location >> CHUNK_SHIFT));
    if (block && address - block->address < block->size) {
        before = MP_MIN(address - block->address, (uint32_t)location);
        after = block->address + block->size - address - 1;
    }
    chunk->low = chunk->samples ? MP_MIN(chunk->low, location - before) : location - before;
    chunk->high = MP_MAX(chunk->high, location + after);
    chunk->crossings += chunk->samples++ && chunk->last_node != node;
    chunk->last_node = node;
}

static void add_access(struct survey *survey, struct mp_numa *numa, const struct mp_step *step)
{
    const struct mp_sample *sample = step->sample;
    int from = mp_topology_locate(&survey->profile->header->topology, sample->cpu).node,
        to = mp_profile_data_node(survey->profile, sample);
    if (from < 0 || to < 0) {
        count(&numa->unknown, step);
        return;
    }
    count(&((struct mp_numa_cell *)mp_table_get(&numa->cells, MP_KEY((uint64_t)from, (uint64_t)to)))
               ->traffic,
          step);
    count(from == to ? &numa->local : &numa->remote, step);
    if (survey->profile->header->topology.nodes.count < 2)
        return;
    struct mp_numa_thread *thread = mp_table_get(&survey->threads, MP_KEY(sample->tid));
    thread->comm = step->comm;
    count(from == to ? &thread->local : &thread->remote, step);
    uint64_t name = mp_data_aspect(&survey->lens, step, MP_DATA_OBJECT);
    struct object *object = mp_table_get(&survey->objects, &name);
    count(from == to ? &object->local : &object->remote, step);
    object->samples++;
    object->written += step->source.op & MP_OP_STORE || step->source.locked ||
                       sample->extra.nearby.op & MP_OP_STORE;
    ((struct route *)mp_table_get(&survey->routes, MP_KEY(name, (uint64_t)from, (uint64_t)to)))
        ->weight += step->weight;
    add_to_chunk(survey, step, name, from);
}

static void add_fault(struct survey *survey, const struct mp_step *step)
{
    const struct mp_sample *sample = step->sample;
    struct mp_clue clue =
        mp_clue_of(survey->profile, step->space, sample->ip, sample->extra.callers, sample->addr);
    if (survey->faults.count < MAX_FAULTS)
        mp_vec_push(&survey->faults,
                    {clue.location, clue.caller ? clue.caller - 1 : clue.site, sample->tid});
}

static int by_location(const void *left, const void *right)
{
    return MP_COMPARE(((const struct fault *)left)->location,
                      ((const struct fault *)right)->location);
}

static void find_first_touch(struct survey *survey, struct mp_numa_object *object)
{
    struct toucher {
        uint64_t line;
        uint64_t faults;
    };
    MP_AUTO(mp_table_deinit) struct mp_table touchers = MP_TABLE(struct toucher, 1);
    MP_AUTO(mp_table_deinit) struct mp_table ranges = MP_TABLE(uint64_t[2], 2);
    mp_table_each (struct chunk, chunk, &survey->chunks) {
        if (chunk->object != (uintptr_t)object->name || mp_table_find(&ranges, &chunk->low))
            continue;
        mp_table_get(&ranges, &chunk->low);
        for (size_t i = mp_vec_rank(&survey->faults, location, chunk->low - 1);
             i < survey->faults.count && survey->faults.at[i].location <= chunk->high; i++) {
            const struct fault *fault = &survey->faults.at[i];
            struct mp_site *site = mp_site_at(survey->profile, fault->site);
            const struct mp_frame *frame = mp_site_frame(site, true);
            const char *line = mp_frame_text(survey->profile, frame);
            const char *function = frame && frame->function
                                       ? frame->function
                                       : mp_site_label(survey->profile, fault->site);
            struct toucher *toucher =
                mp_table_get(&touchers, MP_KEY((uintptr_t)(line ? line : function)));
            if (++toucher->faults > object->faults) {
                object->faults = toucher->faults;
                object->touched_by = function;
                object->touched_at = line;
                object->touching_tid = fault->tid;
            }
        }
    }
}

static void advise(struct survey *survey, const struct object *from, struct mp_numa_object *object)
{
    uint64_t heaviest = 0, own = 0, total = from->local.weight + from->remote.weight, samples = 0,
             crossings = 0;
    mp_table_each (struct route, route, &survey->routes) {
        if (route->object == (uintptr_t)from->name && route->cpu_node != route->data_node &&
            route->weight > heaviest) {
            heaviest = route->weight;
            object->cpu_node = (int)route->cpu_node;
            object->data_node = (int)route->data_node;
        }
    }
    mp_table_each (struct route, route, &survey->routes)
        own +=
            route->object == (uintptr_t)from->name && route->cpu_node == (uint64_t)object->cpu_node
                ? route->weight
                : 0;
    mp_table_each (struct chunk, chunk, &survey->chunks) {
        samples += chunk->object == (uintptr_t)from->name ? chunk->samples - 1 : 0;
        crossings += chunk->object == (uintptr_t)from->name ? chunk->crossings : 0;
    }
    object->remedy = own * 10 >= total * 9                 ? MP_PLACE_BIND
                     : crossings * 5 < samples             ? MP_PLACE_IN_PARALLEL
                     : from->written * 200 < from->samples ? MP_PLACE_REPLICATE
                                                           : MP_PLACE_INTERLEAVE;
    static const char *const remedies[] = {
        [MP_PLACE_IN_PARALLEL] = "Each node uses its own part of it. Initialise in parallel, so "
                                 "that each thread first touches the part that it will use.",
        [MP_PLACE_REPLICATE] = "Several nodes read all of it, and no write was sampled. If it is "
                               "read-only, replicate it on each node; else interleave it.",
        [MP_PLACE_INTERLEAVE] = "Several nodes read and write all of it. Interleave it "
                                "(numa_alloc_interleaved, or numactl --interleave=all).",
    };
    object->advice = object->remedy != MP_PLACE_BIND
                         ? remedies[object->remedy]
                         : mp_profile_text(survey->profile,
                                           "It lies on node %d and is used from node %d. Bind it "
                                           "there (mbind, numa_alloc_onnode), "
                                           "or initialise it in the thread that uses it.",
                                           object->data_node, object->cpu_node);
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

struct mp_error *mp_numa_build(struct mp_profile *profile, struct mp_numa *numa)
{
    *numa = (struct mp_numa){MP_TABLE(struct mp_numa_cell, 2)};
    const char *lack = mp_key_lacks(PERF_SAMPLE_ADDR, profile);
    if (lack || !profile->header->topology.nodes.count)
        return mp_error(MP_ERROR_UNSUPPORTED, "%s has no %s.", profile->reader.name,
                        lack ? lack : "NUMA topology. Record with memprof record");
    MP_AUTO(survey_deinit)
    struct survey survey = {
        profile, .objects = MP_TABLE(struct object, 1), .routes = MP_TABLE(struct route, 3),
        .chunks = MP_TABLE(struct chunk, 2), .threads = MP_TABLE(struct mp_numa_thread, 1)};
    MP_TRY(mp_lens_init(&survey.lens, profile, NULL, 0));
    mp_vec_each (use, &profile->uses)
        numa->first_touch |= use->faults;
    struct mp_step step;
    profile->every_sample = true;
    for (mp_profile_begin(profile, &step); mp_profile_next(profile, &step);) {
        const struct mp_event_use *use =
            step.sample && step.sample->addr ? &profile->uses.at[step.sample->event] : NULL;
        if (use && use->faults)
            add_fault(&survey, &step);
        else if (use && !use->ignored)
            add_access(&survey, numa, &step);
    }
    profile->every_sample = false;
    mp_vec_sort(&survey.faults, by_location);
    mp_table_sort(&survey.objects, most_remote_object);
    mp_table_each (struct object, object, &survey.objects) {
        if (numa->objects.count == MAX_OBJECTS ||
            mp_numa_share(numa, &object->remote) < WORTH_LISTING)
            break;
        struct mp_numa_object *listed =
            mp_vec_push(&numa->objects, {object->name, object->local, object->remote});
        advise(&survey, object, listed);
        find_first_touch(&survey, listed);
    }
    mp_table_each (struct mp_numa_thread, thread, &survey.threads)
        if (mp_numa_share(numa, &thread->remote) >= WORTH_LISTING)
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

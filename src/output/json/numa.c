#include "output/json/numa.h"

#include "output/json/summary.h"
#include "output/json/topology.h"

static void write_traffic(struct mp_json *json, const struct mp_numa *numa,
                          const struct mp_traffic *traffic)
{
    mp_json_number(json, "samples", traffic->samples);
    mp_json_real(json, "share", mp_numa_share(numa, traffic));
    mp_json_real_if(json, "mean_latency", traffic->timed,
                    (double)traffic->latency / (double)MP_MAX(traffic->timed, 1));
}

static void write_sides(struct mp_json *json, const struct mp_numa *numa,
                        const struct mp_traffic *local, const struct mp_traffic *remote)
{
    for (int side = 0; side < 2; side++) {
        mp_json_open(json, side ? "remote" : "local", '{');
        write_traffic(json, numa, side ? remote : local);
        mp_json_close(json, '}');
    }
}

static void write_object(struct mp_json *json, const struct mp_numa *numa,
                         const struct mp_numa_object *object)
{
    static const char *const remedies[] = {"bind", "initialise-in-parallel", "replicate",
                                           "interleave", "move-threads"};
    mp_json_open(json, NULL, '{');
    mp_json_text(json, "object", object->name);
    write_sides(json, numa, &object->local, &object->remote);
    mp_json_number(json, "cpu_node", (uint64_t)object->cpu_node);
    mp_json_number(json, "data_node", (uint64_t)object->data_node);
    mp_json_text(json, "remedy", remedies[object->remedy]);
    mp_json_text(json, "advice", object->advice);
    if (object->touched_by) {
        mp_json_open(json, "first_touch", '{');
        mp_json_text(json, "symbol", object->touched_by);
        mp_json_text(json, "srcline", object->touched_at);
        mp_json_number(json, "tid", object->touching_tid);
        mp_json_number(json, "faults", object->faults);
        mp_json_close(json, '}');
    } else {
        mp_json_text(json, "first_touch", NULL);
    }
    mp_json_close(json, '}');
}

void mp_numa_write(struct mp_json *json, const struct mp_summary *summary,
                   const struct mp_numa *numa)
{
    const struct mp_topology *topology = &summary->recording->header->topology;
    mp_topology_write_nodes(json, topology);
    write_sides(json, numa, &numa->local, &numa->remote);
    mp_json_number(json, "unknown_samples", numa->unknown.samples);
    mp_json_open(json, "matrix", '[');
    mp_vec_each (from, &topology->nodes) {
        for (size_t i = 0; i < topology->nodes.count && mp_cpuset_count(&from->cpus); i++) {
            uint32_t to = topology->nodes.at[i].id,
                     distance = mp_topology_node_distance(topology, from->id, to);
            struct mp_traffic traffic = mp_numa_between(numa, from->id, to);
            mp_json_open(json, NULL, '{');
            mp_json_number(json, "cpu_node", from->id);
            mp_json_number(json, "data_node", to);
            mp_json_number_if(json, "distance", distance, distance);
            write_traffic(json, numa, &traffic);
            mp_json_close(json, '}');
        }
    }
    mp_json_close(json, ']');
    mp_json_open(json, "objects", '[');
    mp_vec_each (object, &numa->objects)
        write_object(json, numa, object);
    mp_json_close(json, ']');
    mp_json_open(json, "threads", '[');
    mp_vec_each (thread, &numa->threads) {
        mp_json_open(json, NULL, '{');
        mp_json_number(json, "tid", thread->tid);
        mp_json_text(json, "comm", thread->comm);
        write_sides(json, numa, &thread->local, &thread->remote);
        mp_json_close(json, '}');
    }
    mp_json_close(json, ']');
}

void mp_numa_json(FILE *out, const struct mp_numa *numa)
{
    const struct mp_summary *summary = &numa->summary;
    struct mp_json json = mp_summary_json(out, summary);
    mp_numa_write(&json, summary, numa);
    mp_json_close(&json, '}');
}

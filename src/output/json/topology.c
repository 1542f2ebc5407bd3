#include "output/json/topology.h"

#include "output/json/document.h"

void mp_topology_write_nodes(struct mp_json *json, const struct mp_topology *topology)
{
    mp_json_open(json, "nodes", '[');
    mp_vec_each (node, &topology->nodes) {
        MP_AUTOFREE char *cpus = mp_cpuset_text(&node->cpus);
        mp_json_open(json, NULL, '{');
        mp_json_number(json, "node", node->id);
        mp_json_text(json, "cpus", cpus);
        mp_json_number(json, "bytes", node->bytes);
        mp_json_open(json, "distances", '[');
        mp_vec_each (entry, &topology->distances)
            if (entry->from == node->id)
                mp_json_number(json, NULL, entry->distance);
        mp_json_close(json, ']');
        mp_json_close(json, '}');
    }
    mp_json_close(json, ']');
}

void mp_topology_json(FILE *out, const struct mp_topology *topology)
{
    struct mp_json json = mp_json_open_document(out);
    mp_json_number_if(&json, "line_size", topology->line_size, topology->line_size);
    mp_json_open(&json, "cpus", '[');
    mp_vec_each (cpu, &topology->cpus) {
        mp_json_open(&json, NULL, '{');
        mp_json_number(&json, "cpu", (uint64_t)(cpu - topology->cpus.at));
        mp_json_number_if(&json, "core", cpu->core >= 0, (uint64_t)cpu->core);
        mp_json_number_if(&json, "socket", cpu->socket >= 0, (uint64_t)cpu->socket);
        mp_json_number_if(&json, "node", cpu->node >= 0, (uint64_t)cpu->node);
        mp_json_close(&json, '}');
    }
    mp_json_close(&json, ']');
    mp_json_open(&json, "caches", '[');
    mp_vec_each (cache, &topology->caches) {
        MP_AUTOFREE char *cpus = mp_cpuset_text(&cache->cpus);
        mp_json_open(&json, NULL, '{');
        mp_json_number(&json, "level", cache->level);
        mp_json_number(&json, "bytes", cache->bytes);
        mp_json_number(&json, "line_size", cache->line_size);
        mp_json_number(&json, "ways", cache->ways);
        mp_json_text(&json, "cpus", cpus);
        mp_json_close(&json, '}');
    }
    mp_json_close(&json, ']');
    mp_topology_write_nodes(&json, topology);
    mp_json_close(&json, '}');
}

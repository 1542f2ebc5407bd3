/* A machine's topology, and the header of a recording. */
#include "output/formats.h"
#include "output/summary.h"
#include "output/text.h"

static bool alike(const struct mp_cache *a, const struct mp_cache *b)
{
    return a->level == b->level && a->bytes == b->bytes &&
           mp_cpuset_count(&a->cpus) == mp_cpuset_count(&b->cpus);
}

static void print_caches(FILE *out, const struct mp_topology *topology)
{
    MP_AUTO(mp_table_deinit) struct mp_table seen = MP_TABLE(uint64_t[3], 3);
    struct mp_grid grid;
    mp_grid_init(&grid, "lrrrrr", "cache,size,line,ways,CPUs in each,count");
    mp_vec_each (cache, &topology->caches) {
        size_t before = seen.count, count = 0;
        mp_table_get(&seen, MP_KEY(cache->level, cache->bytes, mp_cpuset_count(&cache->cpus)));
        if (seen.count == before || before > 64)
            continue;
        mp_vec_each (other, &topology->caches)
            count += alike(cache, other);
        mp_grid_add(&grid, "L%u%s", cache->level, cache->unified ? "" : " data");
        mp_grid_add(&grid, "%s", mp_size(cache->bytes).text);
        mp_grid_add(&grid, "%u", cache->line_size);
        mp_grid_add(&grid, "%u", cache->ways);
        mp_grid_add(&grid, "%u", mp_cpuset_count(&cache->cpus));
        mp_grid_add(&grid, "%zu", count);
    }
    fputs(topology->caches.count ? "\n" : "\nNo caches were recorded.\n", out);
    mp_grid_print(&grid, out, 2);
}

static void print_nodes(FILE *out, const struct mp_topology *topology)
{
    struct mp_grid grid;
    mp_grid_init(&grid, "rrss", "node,memory,CPUs,distances");
    mp_vec_each (node, &topology->nodes) {
        MP_AUTOFREE char *cpus = mp_cpuset_text(&node->cpus);
        const char *distances = "";
        mp_vec_each (entry, &topology->distances)
            if (entry->from == node->id)
                distances = mp_arena_format(&grid.arena, "%s%s%u", distances, *distances ? " " : "",
                                            (unsigned)entry->distance);
        mp_grid_add(&grid, "%u", node->id);
        mp_grid_add(&grid, "%s", node->bytes ? mp_size(node->bytes).text : "none");
        mp_grid_add(&grid, "%s", *cpus ? cpus : "none");
        mp_grid_add(&grid, "%s", distances);
    }
    fputs(topology->nodes.count ? "\n" : "\nNo NUMA nodes were recorded.\n", out);
    mp_grid_print(&grid, out, 2);
}

void mp_topology_text(FILE *out, const struct mp_topology *topology)
{
    MP_AUTO(mp_table_deinit) struct mp_table cores = MP_TABLE(uint64_t[2], 2);
    MP_AUTO(mp_table_deinit) struct mp_table sockets = MP_TABLE(uint64_t, 1);
    mp_vec_each (cpu, &topology->cpus) {
        if (cpu->core >= 0) {
            mp_table_get(&cores, MP_KEY((uint64_t)cpu->socket, (uint64_t)cpu->core));
            mp_table_get(&sockets, MP_KEY((uint64_t)cpu->socket));
        }
    }
    fprintf(out, "%u CPU%s online", topology->cpus_online, mp_plural(topology->cpus_online));
    if (cores.count)
        fprintf(out, ", on %zu core%s in %zu socket%s", cores.count, mp_plural(cores.count),
                sockets.count, mp_plural(sockets.count));
    fprintf(out, ". Cache lines are %s%u bytes.\n", topology->line_size ? "" : "assumed to be ",
            mp_topology_line_size(topology));
    print_caches(out, topology);
    print_nodes(out, topology);
}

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
    struct mp_json json = {out, .broken_depth = 2};
    mp_json_open(&json, NULL, '{');
    mp_json_number(&json, "schema", MP_JSON_SCHEMA);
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

void mp_header_text(FILE *out, const struct mp_header *header)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const char *const facts[][2] = {
        {"host", header->hostname}, {"kernel", header->release}, {"architecture", header->arch},
        {"CPU", header->cpu_name},  {"CPU id", header->cpuid},   {"recorded by", header->version},
        {"engine", header->engine}};
    for (size_t i = 0; i < MP_COUNT(facts); i++)
        if (facts[i][1] && *facts[i][1])
            fprintf(out, "# %s: %s\n", facts[i][0], mp_clean(&arena, facts[i][1]));
    fprintf(out, "# CPUs online: %u; NUMA nodes: %zu\n# command:", header->topology.cpus_online,
            header->topology.nodes.count);
    mp_vec_each (word, &header->command)
        fprintf(out, " %s", mp_clean(&arena, *word));
    fputc('\n', out);
    mp_vec_each (event, &header->events.list)
        fprintf(out,
                "# event: %s (type %u, config %#llx, config1 %#llx, precise %u, %s %llu, "
                "sample_type %#llx)\n",
                mp_clean(&arena, event->name), event->attr.type, event->attr.config,
                event->attr.config1, (unsigned)event->attr.precise_ip,
                event->attr.freq ? "frequency" : "period", event->attr.sample_period,
                event->attr.sample_type);
}

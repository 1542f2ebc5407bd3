/* A machine's CPUs, caches and NUMA nodes as text. */
#include "output/text/writers.h"

#include "base/table.h"
#include "output/numbers.h"
#include "output/text/grid.h"
#include "output/text/paragraph.h"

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
    MP_AUTOFREE char *where =
        mp_format(", on %zu core%s in %zu socket%s", cores.count, mp_plural(cores.count),
                  sockets.count, mp_plural(sockets.count));
    mp_paragraph(out, 0, "%u CPU%s online%s. Cache lines are %s%u bytes.", topology->cpus_online,
                 mp_plural(topology->cpus_online), cores.count ? where : "",
                 topology->line_size ? "" : "assumed to be ", mp_topology_line_size(topology));
    print_caches(out, topology);
    print_nodes(out, topology);
}

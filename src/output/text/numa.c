/*
 * The NUMA report as text: the traffic between nodes, and the objects and threads with the most
 * remote accesses.
 */
#include "output/text/writers.h"

#include "output/numbers.h"
#include "output/text/grid.h"
#include "output/text/paragraph.h"
#include "output/text/summary.h"
#include "output/wording.h"

#include <inttypes.h>

enum { MOST_LISTED = 8, MOST_COLUMNS = 6 };

static const char *mean_text(struct mp_arena *arena, const struct mp_traffic *traffic)
{
    return traffic->timed ? mp_arena_format(arena, ", mean latency %" PRIu64 " cycles",
                                            traffic->latency / traffic->timed)
                          : "";
}

static void print_matrix(FILE *out, const struct mp_topology *topology, const struct mp_numa *numa)
{
    for (size_t first = 0; first < topology->nodes.count; first += MOST_COLUMNS) {
        size_t end = MP_MIN(first + MOST_COLUMNS, topology->nodes.count);
        struct mp_grid grid;
        mp_grid_init(&grid, &"lllllll"[MOST_COLUMNS - (end - first)], "");
        mp_grid_add(&grid, "%s", topology->distances.count ? "share (distance)" : "share");
        for (size_t to = first; to < end; to++)
            mp_grid_add(&grid, "memory %u", topology->nodes.at[to].id);
        mp_vec_each (from, &topology->nodes) {
            if (!mp_cpuset_count(&from->cpus))
                continue;
            mp_grid_add(&grid, "CPUs of node %u", from->id);
            for (size_t to = first; to < end; to++) {
                struct mp_traffic traffic =
                    mp_numa_between(numa, from->id, topology->nodes.at[to].id);
                unsigned distance =
                    mp_topology_node_distance(topology, from->id, topology->nodes.at[to].id);
                mp_grid_add(&grid, distance ? "%s (%u)" : "%s",
                            traffic.samples || topology->nodes.at[to].bytes
                                ? mp_percent(mp_numa_share(numa, &traffic)).text
                                : "-",
                            distance);
            }
        }
        fputc('\n', out);
        mp_grid_print(&grid, out, 2);
    }
}

static void print_object(FILE *out, const struct mp_numa *numa, const struct mp_numa_object *object,
                         size_t rank)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    fputc('\n', out);
    mp_paragraph(out, 0, "#%-2zu %s remote   %s", rank,
                 mp_percent(mp_numa_share(numa, &object->remote)).text, object->name);
    mp_paragraph(out, 4, "%s of its %s samples are remote, most of them from node %d to node %d%s.",
                 mp_count(object->remote.samples).text,
                 mp_count(object->local.samples + object->remote.samples).text, object->cpu_node,
                 object->data_node, mean_text(&arena, &object->remote));
    if (object->touched_by)
        mp_paragraph(out, 4, "First touched by thread %u in %s%s%s (%s sampled fault%s).",
                     object->touching_tid, object->touched_by, object->touched_at ? " " : "",
                     object->touched_at ? object->touched_at : "", mp_count(object->faults).text,
                     mp_plural(object->faults));
    else if (numa->first_touch)
        mp_paragraph(out, 4, "None of the sampled page faults was on it.");
    mp_paragraph(out, 4, "%s", object->advice);
}

static void print_threads(FILE *out, const struct mp_numa *numa)
{
    struct mp_grid grid;
    mp_grid_init(&grid, "srrr", "thread,remote share,remote samples,local samples");
    for (size_t i = 0; i < MP_MIN(numa->threads.count, MOST_LISTED); i++) {
        const struct mp_numa_thread *thread = &numa->threads.at[i];
        mp_grid_add(&grid, "%s (%" PRIu64 ")", thread->comm, thread->tid);
        mp_grid_add(&grid, "%s", mp_percent(mp_numa_share(numa, &thread->remote)).text);
        mp_grid_add(&grid, "%s", mp_count(thread->remote.samples).text);
        mp_grid_add(&grid, "%s", mp_count(thread->local.samples).text);
    }
    fputs(numa->threads.count ? "\n" : "", out);
    mp_grid_print(&grid, out, 2);
}

void mp_numa_text(FILE *out, const struct mp_numa *numa)
{
    const struct mp_summary *summary = &numa->summary;
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    if (summary->recording->header->topology.nodes.count == 1) {
        mp_paragraph(out, 0, "The recorded machine has one NUMA node, so every access is local.");
        return;
    }
    mp_summary_text(out, summary);
    fputc('\n', out);
    if (numa->unknown.samples)
        mp_paragraph(out, 0, "Left out: %s sample%s with an address and no known node.%s",
                     mp_count(numa->unknown.samples).text, mp_plural(numa->unknown.samples),
                     summary->recording->header->ours
                         ? " The kernel tells a page's node only while the page is mapped."
                         : " perf stores nodes only with --phys-data and --sample-cpu.");
    if (!numa->local.samples && !numa->remote.samples) {
        mp_paragraph(out, 0,
                     "No sample has both its CPU's node and its data's, so there is no matrix.");
        return;
    }
    fprintf(out, "Local:  %s, %s sample%s%s\n", mp_percent(mp_numa_share(numa, &numa->local)).text,
            mp_count(numa->local.samples).text, mp_plural(numa->local.samples),
            mean_text(&arena, &numa->local));
    fprintf(out, "Remote: %s, %s sample%s%s\n", mp_percent(mp_numa_share(numa, &numa->remote)).text,
            mp_count(numa->remote.samples).text, mp_plural(numa->remote.samples),
            mean_text(&arena, &numa->remote));
    mp_paragraph(out, 0,
                 "Shares are of the %s on data whose node is known. Remote means that the page "
                 "lies on another node; "
                 "the access may still have hit a cache.",
                 mp_measure_phrase(summary));
    print_matrix(out, &summary->recording->header->topology, numa);
    for (size_t i = 0; i < MP_MIN(numa->objects.count, MOST_LISTED); i++)
        print_object(out, numa, &numa->objects.at[i], i + 1);
    if (numa->objects.count > MOST_LISTED)
        fprintf(out, "\nAnd %zu more: see --format json.\n", numa->objects.count - MOST_LISTED);
    print_threads(out, numa);
    if (!numa->objects.count) {
        fputc('\n', out);
        mp_paragraph(out, 0, "No object has remote accesses worth moving it for.");
    } else if (!numa->first_touch) {
        fputc('\n', out);
        mp_paragraph(out, 0, "To see the code that placed these pages, record with --first-touch.");
    }
}

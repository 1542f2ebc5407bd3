#include "output/contention_sources.h"

#include "output/text.h"

#include <inttypes.h>

enum { MOST_CHAINS = 3, MOST_CALLERS = 12 };

const char *mp_display_title(enum mp_display display)
{
    static const char *const titles[] = {"HITM", "HITM", "local HITM", "remote HITM", "peer"};
    return titles[display];
}

static const char *node_name(int node, struct mp_arena *arena)
{
    return node < 0 ? "?" : mp_arena_format(arena, "%d", node);
}

const char *mp_nodes_text(const struct mp_access *access, struct mp_arena *arena)
{
    const char *text = "";
    struct mp_node_samples node;
    for (size_t index = 0; mp_access_next_node(access, &index, &node);)
        text = mp_arena_format(arena, "%s%s%s:%" PRIu64, text, *text ? " " : "",
                               node_name(node.node, arena), node.samples);
    return text;
}

void mp_nodes_print(FILE *out, const struct mp_finding *finding, size_t indent)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    struct mp_access all = {0};
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct mp_access *access = &finding->accesses[i];
        mp_access_add(&all,
                      &(struct mp_access){.cpus = access->cpus, .cpu_count = access->cpu_count},
                      &arena);
    }
    if (!all.cpu_count)
        return;
    struct mp_grid grid;
    struct mp_node_samples node;
    mp_grid_init(&grid, "lrrrs", "from node,samples,HITM,peer,CPUs");
    for (size_t index = 0; mp_access_next_node(&all, &index, &node);) {
        MP_AUTOFREE char *cpus = mp_cpuset_text(&node.cpus);
        mp_grid_add(&grid, "%s", node_name(node.node, &arena));
        mp_grid_add(&grid, "%s", mp_count(node.samples).text);
        mp_grid_add(&grid, "%s", finding->hitm ? mp_count(node.hitm).text : "");
        mp_grid_add(&grid, "%s", finding->peer ? mp_count(node.peer).text : "");
        mp_grid_add(&grid, "%s", cpus);
    }
    mp_grid_print(&grid, out, indent);
    fputc('\n', out);
}

void mp_nodes_write(struct mp_json *json, const struct mp_access *access)
{
    struct mp_node_samples node;
    mp_json_open(json, "nodes", '[');
    for (size_t index = 0; mp_access_next_node(access, &index, &node);) {
        MP_AUTOFREE char *cpus = mp_cpuset_text(&node.cpus);
        mp_json_open(json, NULL, '{');
        mp_json_number_if(json, "node", node.node >= 0, (uint64_t)node.node);
        mp_json_text(json, "cpus", *cpus ? cpus : NULL);
        mp_json_number(json, "samples", node.samples);
        mp_json_number(json, "hitm", node.hitm);
        mp_json_number(json, "peer", node.peer);
        mp_json_close(json, '}');
    }
    mp_json_close(json, ']');
}

void mp_chains_print(FILE *out, const struct mp_access *access, size_t indent)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    uint64_t others = 0;
    for (size_t k = 0; k < access->chain_count; k++) {
        const struct mp_chain_samples *chain = &access->chains[k];
        const char *text = "";
        if (k >= MOST_CHAINS) {
            others += chain->samples;
            continue;
        }
        for (size_t i = 0; i < MP_MIN(chain->depth, MOST_CALLERS + 1); i++)
            text = mp_arena_format(&arena, "%s%s%s", text, i ? " < " : "",
                                   i < MOST_CALLERS ? chain->functions[i] : "...");
        int used = fprintf(out, "%*s%7s  ", (int)indent, "", mp_count(chain->samples).text);
        mp_continue_paragraph(out, (size_t)MP_MAX(used, 0), text);
    }
    if (others)
        fprintf(out, "%*s%7s  by other chains\n", (int)indent, "", mp_count(others).text);
}

void mp_chains_write(struct mp_json *json, const struct mp_access *access)
{
    mp_json_open(json, "call_chains", '[');
    for (size_t k = 0; k < access->chain_count; k++) {
        mp_json_open(json, NULL, '{');
        mp_json_number(json, "samples", access->chains[k].samples);
        mp_json_open(json, "functions", '[');
        for (size_t i = 0; i < access->chains[k].depth; i++)
            mp_json_text(json, NULL, access->chains[k].functions[i]);
        mp_json_close(json, ']');
        mp_json_close(json, '}');
    }
    mp_json_close(json, ']');
}

#define AT(member) offsetof(struct mp_statistics, member)

static const struct statistic {
    const char *name, *label;
    size_t offset;
    bool timed; /* timer samples tell it too; of the rest, a zero would read as a measurement */
} statistics[] = {
    {"lines", "cache lines", AT(lines), true},
    {"samples", "samples", AT(samples), true},
    {"locked", "locked", AT(locked), true},
    {"loads", "loads", AT(loads), true},
    {"loads_l1", "  from L1", AT(levels[MP_LEVEL_L1])},
    {"loads_fill_buffer", "  from a fill buffer", AT(levels[MP_LEVEL_FILL_BUFFER])},
    {"loads_l2", "  from L2", AT(levels[MP_LEVEL_L2])},
    {"loads_l3", "  from L3", AT(levels[MP_LEVEL_L3])},
    {"loads_other_cache", "  from another cache", AT(levels[MP_LEVEL_OTHER_CACHE])},
    {"loads_remote_cache", "  from a remote cache", AT(levels[MP_LEVEL_REMOTE_CACHE])},
    {"loads_ram", "  from local RAM", AT(levels[MP_LEVEL_RAM])},
    {"loads_remote_ram", "  from remote RAM", AT(levels[MP_LEVEL_REMOTE_RAM])},
    {"loads_pmem", "  from persistent memory", AT(levels[MP_LEVEL_PMEM])},
    {"loads_cxl", "  from CXL memory", AT(levels[MP_LEVEL_CXL])},
    {"loads_io", "  from I/O", AT(levels[MP_LEVEL_IO])},
    {"loads_uncached", "  uncached", AT(levels[MP_LEVEL_UNCACHED])},
    {"loads_miss", "  missed, source not given", AT(levels[MP_LEVEL_MISS])},
    {"loads_unknown", "  level not given", AT(levels[MP_LEVEL_UNKNOWN])},
    {"blocked_by_data", "loads blocked by a store's data", AT(blocked_by_data)},
    {"blocked_by_address", "loads blocked by a store's address", AT(blocked_by_address)},
    {"stores", "stores", AT(stores), true},
    {"stores_l1_hit", "  hit L1", AT(store_hits)},
    {"stores_l1_miss", "  missed L1", AT(store_misses)},
    {"local_hitm", "local HITM", AT(hitm[0])},
    {"remote_hitm", "remote HITM", AT(hitm[1])},
    {"local_peer", "from a local peer", AT(peer[0])},
    {"remote_peer", "from a remote peer", AT(peer[1])},
};

static uint64_t value_of(const struct mp_statistics *counts, const struct statistic *statistic)
{
    return *(const uint64_t *)((const char *)counts + statistic->offset);
}

static bool is_known(const struct mp_profile *profile, const struct statistic *statistic)
{
    return statistic->timed || profile->measure == MP_MEASURE_LATENCY;
}

void mp_statistics_print(FILE *out, const struct mp_profile *profile,
                         const struct mp_contention *contention)
{
    struct mp_grid grid;
    mp_grid_init(&grid, "lrr", "count of,everywhere,on contended lines");
    for (const struct statistic *row = statistics; row < statistics + MP_COUNT(statistics); row++) {
        if (!is_known(profile, row) ||
            (!value_of(&contention->everywhere, row) && *row->label == ' '))
            continue;
        mp_grid_add(&grid, "%s", row->label);
        mp_grid_add(&grid, "%s", mp_count(value_of(&contention->everywhere, row)).text);
        mp_grid_add(&grid, "%s", mp_count(value_of(&contention->listed, row)).text);
    }
    fputc('\n', out);
    mp_grid_print(&grid, out, 0);
}

static void write_counts(struct mp_json *json, const struct mp_profile *profile, const char *key,
                         const struct mp_statistics *counts)
{
    mp_json_open(json, key, '{');
    for (size_t i = 0; i < MP_COUNT(statistics); i++)
        mp_json_number_if(json, statistics[i].name, is_known(profile, &statistics[i]),
                          value_of(counts, &statistics[i]));
    mp_json_close(json, '}');
}

void mp_statistics_write(struct mp_json *json, const struct mp_profile *profile,
                         const struct mp_contention *contention)
{
    mp_json_open(json, "stats", '{');
    write_counts(json, profile, "everywhere", &contention->everywhere);
    write_counts(json, profile, "contended", &contention->listed);
    mp_json_close(json, '}');
}

void mp_statistics_csv(FILE *out, const struct mp_profile *profile,
                       const struct mp_contention *contention)
{
    fputs("count,everywhere,contended\n", out);
    for (const struct statistic *row = statistics; row < statistics + MP_COUNT(statistics); row++)
        if (is_known(profile, row))
            fprintf(out, "%s,%" PRIu64 ",%" PRIu64 "\n", row->name,
                    value_of(&contention->everywhere, row), value_of(&contention->listed, row));
}

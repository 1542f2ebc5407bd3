#include "analysis/keys.h"

#include "analysis/site.h"
#include "base/file.h"

#include <inttypes.h>
#include <stdio.h>

#define VALUE(name, expression)                                                                    \
    static uint64_t name(struct mp_lens *lens, const struct mp_step *step)                         \
    {                                                                                              \
        (void)lens;                                                                                \
        return (uint64_t)(expression);                                                             \
    }

VALUE(comm_of, (uintptr_t)step->comm)
VALUE(source_of, step->sample->data_src)
VALUE(cpu_of, (int32_t)step->sample->cpu)
VALUE(latency_of, step->sample->weight)
VALUE(physical_of, step->sample->phys_addr)
VALUE(page_size_of, step->sample->data_page_size)
VALUE(socket_of, mp_topology_locate(&lens->profile->header->topology, step->sample->cpu).socket)
VALUE(node_of, mp_topology_locate(&lens->profile->header->topology, step->sample->cpu).node)
VALUE(data_node_of, mp_profile_data_node(lens->profile, step->sample))

VALUE(data_of, mp_data_aspect(lens, step, MP_DATA_NAME))
VALUE(object_of, mp_data_aspect(lens, step, MP_DATA_OBJECT))
VALUE(type_of, mp_data_aspect(lens, step, MP_DATA_TYPE))
VALUE(type_offset_of, mp_data_aspect(lens, step, MP_DATA_TYPE_OFFSET))
VALUE(type_line_of, mp_data_aspect(lens, step, MP_DATA_TYPE_LINE))
VALUE(allocation_of, mp_data_aspect(lens, step, MP_DATA_SITE))

static uint64_t site_of(struct mp_lens *lens, const struct mp_step *step)
{
    if (!lens->has_site)
        lens->site = mp_site_find(lens->profile, step->space, step->sample->ip);
    lens->has_site = true;
    return lens->site;
}

static uint64_t location_of(struct mp_lens *lens, const struct mp_step *step)
{
    return step->sample->addr ? mp_profile_locate(lens->profile, step->space, step->sample->addr)
                              : 0;
}

VALUE(line_of, location_of(lens, step) & -lens->profile->line_size)

static uint64_t data_map_of(struct mp_lens *lens, const struct mp_step *step)
{
    struct mp_map *map = mp_machine_map(&lens->profile->machine, step->space, step->sample->addr);
    const struct mp_binary *binary = mp_space_image(step->space, map, step->sample->addr).binary;
    return (uintptr_t)(binary ? binary->path : map && step->sample->addr ? map->path : NULL);
}

/* As in perf, a thread goes by the last name that it had. */
VALUE(tid_of, (uint64_t)step->sample->pid << 32 | step->sample->tid)

static void print_thread(struct mp_profile *profile, uint64_t value, struct mp_key_text *out)
{
    const char *comm =
        mp_machine_thread(&profile->machine, (uint32_t)(value >> 32), (uint32_t)value)->comm;
    out->text = mp_profile_text(profile, "%d:%s", (int)(uint32_t)value, comm);
}

#define SOURCE_FIELD(name, field)                                                                  \
    static const char *name(struct mp_profile *profile, uint64_t value)                            \
    {                                                                                              \
        return mp_profile_text(profile, "%s", mp_source_describe(value, field).text);              \
    }

SOURCE_FIELD(name_op, MP_FIELD_OP)
SOURCE_FIELD(name_mem, MP_FIELD_MEM)
SOURCE_FIELD(name_snoop, MP_FIELD_SNOOP)
SOURCE_FIELD(name_tlb, MP_FIELD_TLB)
SOURCE_FIELD(name_locked, MP_FIELD_LOCKED)
SOURCE_FIELD(name_blocked, MP_FIELD_BLOCKED)
SOURCE_FIELD(name_region, MP_FIELD_REGION)

static const char *name_dso(struct mp_profile *profile, uint64_t site)
{
    return mp_site_dso(profile, mp_site_at(profile, (uint32_t)site));
}

static const char *name_map(struct mp_profile *profile, uint64_t path)
{
    return mp_map_name(profile, (const char *)(uintptr_t)path);
}

static const char *name_symbol(struct mp_profile *profile, uint64_t index)
{
    struct mp_site *site = mp_site_at(profile, (uint32_t)index);
    const char *name = mp_site_function(site);
    return name ? name : mp_profile_text(profile, "0x%016" PRIx64, site->offset);
}

static const char *name_symbol_offset(struct mp_profile *profile, uint64_t index)
{
    struct mp_site *site = mp_site_at(profile, (uint32_t)index);
    const struct mp_symbol *symbol = mp_site_symbol(site);
    uint64_t address;
    if (!symbol || !mp_site_address(site, &address))
        return name_symbol(profile, index);
    return mp_profile_text(profile, "%s+0x%" PRIx64, mp_site_function(site),
                           address - symbol->start);
}

static const char *name_srcline(struct mp_profile *profile, uint64_t index)
{
    struct mp_site *site = mp_site_at(profile, (uint32_t)index);
    const char *line = mp_frame_text(profile, mp_site_frame(site, false));
    if (line || mp_site_symbol(site))
        return line ? line : name_symbol_offset(profile, index);
    return mp_profile_text(profile, "%s[%" PRIx64 "]", name_dso(profile, index), site->offset);
}

static const char *name_srcfile(struct mp_profile *profile, uint64_t index)
{
    const struct mp_frame *frame = mp_site_frame(mp_site_at(profile, (uint32_t)index), false);
    return mp_profile_text(profile, "%s", frame ? mp_basename(frame->file) : "[unknown]");
}

static void print_number(struct mp_profile *profile, uint64_t value, struct mp_key_text *out)
{
    (void)profile;
    snprintf(out->buffer, sizeof(out->buffer), value == UINT64_MAX ? "N/A" : "%" PRIu64, value);
}

static void print_address(struct mp_profile *profile, uint64_t value, struct mp_key_text *out)
{
    (void)profile;
    snprintf(out->buffer, sizeof(out->buffer), value ? "0x%" PRIx64 : "N/A", value);
}

static void print_page_size(struct mp_profile *profile, uint64_t value, struct mp_key_text *out)
{
    (void)profile;
    int unit = value >> 30 ? 3 : value >> 20 ? 2 : value >> 10 ? 1 : 0;
    snprintf(out->buffer, sizeof(out->buffer), value ? "%" PRIu64 "%c" : "N/A", value >> 10 * unit,
             "BKMG"[unit]);
}

static void print_data(struct mp_profile *profile, uint64_t location, struct mp_key_text *out)
{
    uint64_t offset;
    const char *symbol = location ? mp_location_symbol(profile, location, &offset) : NULL;
    if (symbol)
        out->text = mp_profile_text(profile, "%s+0x%" PRIx64, symbol, offset);
    else
        print_address(profile, location ? mp_location_address(&profile->machine, location) : 0,
                      out);
}

/* The address, so that it can be found in c2c, and the first global on the line. */
static void print_line(struct mp_profile *profile, uint64_t location, struct mp_key_text *out)
{
    print_address(profile, location ? mp_location_address(&profile->machine, location) : 0, out);
    if (!location || !mp_granule_of(&profile->machine, location)->image.binary)
        return;
    uint64_t offset = 0;
    const char *symbol = NULL;
    for (uint64_t byte = 0; byte < profile->line_size && !symbol; byte += 4)
        symbol = mp_location_symbol(profile, location + byte, &offset);
    if (symbol)
        out->text = mp_profile_text(profile, offset ? "%s %s+0x%" PRIx64 : "%s %s", out->buffer,
                                    symbol, offset);
}

#define LATENCY (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)

/* A prefix means the first key that has it, so the order is perf's. */
const struct mp_key mp_keys[] = {
    {"pid", "thread id and name", 0, tid_of, NULL, print_thread},
    {"comm", "thread name", 0, comm_of},
    {"dso", "binary of the code", 0, site_of, name_dso},
    {"symbol", "function", 0, site_of, name_symbol},
    {"cpu", "CPU number", PERF_SAMPLE_CPU, cpu_of, NULL, print_number, true},
    {"socket", "the CPU's socket", PERF_SAMPLE_CPU, socket_of, NULL, print_number, true},
    {"srcline", "source file and line", 0, site_of, name_srcline},
    {"srcfile", "source file", 0, site_of, name_srcfile},
    {"local_weight", "latency of one sample", LATENCY, latency_of, NULL, print_number, true},
    {"symbol_daddr", "global and offset of the data, else its address", PERF_SAMPLE_ADDR,
     location_of, NULL, print_data},
    {"symbol_iaddr", "function and offset", 0, site_of, name_symbol_offset},
    {"dso_daddr", "mapping of the data", PERF_SAMPLE_ADDR, data_map_of, name_map},
    {"locked", "whether the access was atomic", PERF_SAMPLE_DATA_SRC, source_of, name_locked},
    {"tlb", "where the address was translated", PERF_SAMPLE_DATA_SRC, source_of, name_tlb},
    {"mem", "level that served the access", PERF_SAMPLE_DATA_SRC, source_of, name_mem},
    {"snoop", "what other caches held", PERF_SAMPLE_DATA_SRC, source_of, name_snoop},
    {"dcacheline", "cache line of the data", PERF_SAMPLE_ADDR, line_of, NULL, print_line},
    {"phys_daddr", "physical address of the data", PERF_SAMPLE_PHYS_ADDR, physical_of, NULL,
     print_address},
    {"data_page_size", "size of the data's page", PERF_SAMPLE_DATA_PAGE_SIZE, page_size_of, NULL,
     print_page_size, true},
    {"blocked", "why a load had to wait for a store", PERF_SAMPLE_DATA_SRC, source_of,
     name_blocked},
    {"data", "variable and member", PERF_SAMPLE_ADDR, data_of},
    {"object", "variable, allocation site, stack or mapping", PERF_SAMPLE_ADDR, object_of},
    {"type", "type of the data", PERF_SAMPLE_ADDR, type_of},
    {"typeoff", "type, offset and member", PERF_SAMPLE_ADDR, type_offset_of},
    {"typecln", "type, and cache line within it", PERF_SAMPLE_ADDR, type_line_of},
    {"alloc_site", "where the heap block was allocated", PERF_SAMPLE_ADDR, allocation_of},
    {"op", "load or store", PERF_SAMPLE_DATA_SRC, source_of, name_op},
    {"region", "memory region that served the access", PERF_SAMPLE_DATA_SRC, source_of,
     name_region},
    {"node", "the CPU's NUMA node", PERF_SAMPLE_CPU, node_of, NULL, print_number, true},
    {"data_node", "the data's NUMA node", PERF_SAMPLE_ADDR, data_node_of, NULL, print_number, true},
};

const size_t mp_key_count = MP_COUNT(mp_keys);

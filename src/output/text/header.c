#include "output/text/header.h"

#include "output/names.h"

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

#include "analysis/report/fields.h"

#include "profile/recording.h"

#include <strings.h>

#define IN_MODE(name, mode)                                                                        \
    static void name(const struct mp_step *step, uint64_t *counters)                               \
    {                                                                                              \
        *counters += mp_sample_mode(step->sample) == (mode) ? step->weight : 0;                    \
    }

IN_MODE(add_kernel, PERF_RECORD_MISC_KERNEL)
IN_MODE(add_user, PERF_RECORD_MISC_USER)
IN_MODE(add_guest_kernel, PERF_RECORD_MISC_GUEST_KERNEL)
IN_MODE(add_guest_user, PERF_RECORD_MISC_GUEST_USER)

static void add_period(const struct mp_step *step, uint64_t *counters)
{
    *counters += step->branch.from || step->branch.to ? 1 : step->sample->period;
}

static const char *const operations[] = {"Load", "Store", "Ld+St", "Pfetch", "Exec", "Other"};
static const char *const caches[] = {"L1", "L2", "L3", "L4", "L1-buf", "L2-buf", "Other"};
static const char *const memories[] = {"RAM", "MSC", "Uncach", "CXL", "IO", "PMEM", "Other"};
static const char *const snoops[] = {"Hit", "HitM", "Miss", "Other"};
static const char *const translations[] = {"L1-Hit", "L2-Hit", "L?-Hit", "Miss", "Other"};

#define BREAKDOWN(name, which)                                                                     \
    static void name(const struct mp_step *step, uint64_t *counters)                               \
    {                                                                                              \
        counters[mp_source_column(step->sample->data_src, which)] += step->weight;                 \
    }

BREAKDOWN(add_operation, MP_BY_OPERATION)
BREAKDOWN(add_cache, MP_BY_CACHE)
BREAKDOWN(add_memory, MP_BY_MEMORY)
BREAKDOWN(add_snoop, MP_BY_SNOOP)
BREAKDOWN(add_translation, MP_BY_TLB)

#define CACHE_SOURCE (PERF_SAMPLE_DATA_SRC | MP_NEEDS_HARDWARE)

const struct mp_field mp_fields[] = {
    {"overhead", MP_ROW_SHARE},
    {"overhead_sys", MP_SHARE_OF_EVENT, 1, add_kernel},
    {"overhead_us", MP_SHARE_OF_EVENT, 1, add_user},
    {"overhead_guest_sys", MP_SHARE_OF_EVENT, 1, add_guest_kernel},
    {"overhead_guest_us", MP_SHARE_OF_EVENT, 1, add_guest_user},
    {"overhead_children", MP_SHARE_OF_EVENT, 1, .children = true},
    {"sample", MP_ROW_SAMPLES},
    {"period", MP_PLAIN_SUM, 1, add_period},
    {"op", MP_SHARE_OF_ROW, MP_COUNT(operations), add_operation, operations,
     .needs = PERF_SAMPLE_DATA_SRC},
    {"cache", MP_SHARE_OF_ROW, MP_COUNT(caches), add_cache, caches, .needs = CACHE_SOURCE},
    {"memory", MP_SHARE_OF_ROW, MP_COUNT(memories), add_memory, memories, .needs = CACHE_SOURCE},
    {"snoop", MP_SHARE_OF_ROW, MP_COUNT(snoops), add_snoop, snoops, .needs = CACHE_SOURCE},
    {"dtlb", MP_SHARE_OF_ROW, MP_COUNT(translations), add_translation, translations,
     .needs = CACHE_SOURCE},
};

const size_t mp_field_count = MP_COUNT(mp_fields);

const struct mp_field *mp_field_find(const char *name)
{
    for (size_t i = 0; i < mp_field_count; i++)
        if (strcasecmp(mp_fields[i].name, name) == 0)
            return &mp_fields[i];
    return strcasecmp(name, "samples") == 0 ? mp_field_find("sample") : NULL;
}

const struct mp_field *mp_field_guess(const char *name)
{
    const struct mp_field *field = mp_field_find(name);
    for (size_t i = 0; i < mp_field_count && !field && *name; i++)
        if (strncasecmp(mp_fields[i].name, name, strlen(name)) == 0)
            field = &mp_fields[i];
    return field;
}

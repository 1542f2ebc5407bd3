/* Intel Processor Trace: the flow of control, and the values that a program logs with PTWRITE. */
#include "base/file.h"
#include "perfdata/trace/pt_info.h"
#include "record/engines/engine.h"
#include "record/engines/pmu.h"
#include "record/perf/breakpoints.h"
#include "record/perf/session.h"

#include <ctype.h>
#include <inttypes.h>

/* The kernel gives one errno for whatever the CPU lacks, so check each term against caps/. */
static const struct term {
    const char *name;
    const char *needs, *choices; /* files under caps/: a flag, and a bitmap of the values */
    uint64_t default_value;
} terms[] = {
    {"pt", .default_value = 1},
    {"branch", .default_value = 1},
    {"tsc", .default_value = 1},
    {"mtc", "mtc", .default_value = 1},
    {"mtc_period", "mtc", "mtc_periods", 3},
    {"cyc", "psb_cyc"},
    {"cyc_thresh", "psb_cyc", "cycle_thresholds"},
    {"psb_period", "psb_cyc", "psb_periods", 3},
    {"noretcomp"},
    {"ptw", "ptwrite"},
    {"fup_on_ptw", "ptwrite"},
    {"pwr_evt", "power_event_trace"},
};

static uint64_t capability(const struct mp_pmu *pmu, const char *name)
{
    MP_AUTOFREE char *text = mp_read_text("%s/caps/%s", pmu->directory, name);
    return text ? strtoull(text, NULL, 16) : 0;
}

static struct mp_error *set_term(const struct mp_pmu *pmu, const struct term *term, uint64_t value,
                                 struct perf_event_attr *attr)
{
    MP_AUTOFREE char *format = mp_format("format/%s", term->name);
    if (!mp_pmu_has(pmu, format) || (value && term->needs && !capability(pmu, term->needs)))
        return mp_error(MP_ERROR_USAGE,
                        "Intel PT has no %s on this CPU and kernel. Leave that term out.",
                        term->name);
    uint64_t choices = term->choices ? capability(pmu, term->choices) : 0;
    if (!value || !term->choices || (value < 64 && choices >> value & 1))
        return mp_pmu_set(pmu, term->name, value, attr);
    MP_AUTOFREE char *list = mp_cpuset_text(&(struct mp_cpuset){{choices}});
    return mp_error(MP_ERROR_USAGE, "%s cannot be %" PRIu64 ": this CPU takes %s.", term->name,
                    value, list);
}

/* In lower case, and with one comma between terms and no other space. */
static char *normalize(struct mp_arena *arena, const char *text)
{
    char *result = mp_arena_alloc(arena, strlen(text) + 1), *end = result;
    for (bool gap = false; *text; text++) {
        bool is_separator = isspace((unsigned char)*text) || *text == ',' || *text == '/';
        if (!is_separator && gap && end > result && end[-1] != '=' && *text != '=')
            *end++ = ',';
        if (!is_separator)
            *end++ = (char)tolower((unsigned char)*text);
        gap = is_separator;
    }
    return result;
}

static struct mp_error *set_chosen(const struct mp_pmu *pmu, char *chosen,
                                   struct perf_event_attr *attr)
{
    for (char *value; (value = strsep(&chosen, ",")) && *value;) {
        char *name = strsep(&value, "="), *end = NULL;
        uint64_t number = value ? strtoull(value, &end, 0) : 1;
        const struct term *term = terms;
        while (term < terms + MP_COUNT(terms) && strcmp(term->name, name) != 0)
            term++;
        if (term == terms + MP_COUNT(terms))
            return mp_error(
                MP_ERROR_USAGE,
                "--intel-pt has no term '%s'. Choose from: branch, tsc, mtc, mtc_period, "
                "cyc, cyc_thresh, psb_period, noretcomp, ptw, fup_on_ptw, pwr_evt.",
                name);
        if (value && (end == value || *end))
            return mp_error(MP_ERROR_USAGE, "the term %s of --intel-pt needs a number, not '%s'.",
                            name, value);
        MP_TRY(set_term(pmu, term, number, attr));
    }
    return NULL;
}

/* The bits of `config` that a term sets when it has the value `all`. */
static uint64_t bits_of(const struct mp_pmu *pmu, const char *term, uint64_t all)
{
    struct perf_event_attr attr = {0};
    free(mp_pmu_set(pmu, term, all, &attr));
    return attr.config;
}

static void add_trace_info(struct mp_plan *plan, const struct mp_record_options *options,
                           const struct mp_pmu *pmu)
{
    enum { SWITCHES_CPU_WIDE = 2, SWITCHES_OF_TASKS };
    MP_AUTOFREE char *ratio = mp_read_text("%s/tsc_art_ratio", pmu->directory);
    const char *colon = ratio ? strchr(ratio, ':') : NULL;
    bool cpu_wide = options->all_cpus || options->some_cpus || options->cgroup;
    const uint64_t words[MP_PT_WORDS] = {
        [MP_PT_PMU_TYPE] = pmu->type,
        [MP_PT_TSC_BIT] = bits_of(pmu, "tsc", 1),
        [MP_PT_NORETCOMP_BIT] = bits_of(pmu, "noretcomp", 1),
        [MP_PT_SWITCHES] = cpu_wide ? SWITCHES_CPU_WIDE : SWITCHES_OF_TASKS,
        [MP_PT_SNAPSHOTS] = options->snapshots,
        [MP_PT_PER_CPU] = 1,
        [MP_PT_MTC_BIT] = bits_of(pmu, "mtc", 1),
        [MP_PT_MTC_PERIOD_BITS] = bits_of(pmu, "mtc_period", 15),
        [MP_PT_CTC_NUMERATOR] = colon ? strtoull(ratio, NULL, 10) : 0,
        [MP_PT_CTC_DENOMINATOR] = colon ? strtoull(colon + 1, NULL, 10) : 0,
        [MP_PT_CYC_BIT] = bits_of(pmu, "cyc", 1),
        [MP_PT_NOMINAL_RATIO] = (uint64_t)mp_pmu_number(pmu, "max_nonturbo_ratio", 0),
    };
    mp_put(&plan->trace_info, words, sizeof(words));
}

static struct mp_error *plan_pt(const struct mp_record_options *options, struct mp_plan *plan)
{
    MP_AUTOVEC mp_pmus pmus = {0};
    mp_pmu_find(plan, options, "intel_pt", &pmus);
    if (!pmus.count)
        return mp_error(MP_ERROR_UNSUPPORTED, "there is no intel_pt PMU here.");
    struct mp_planned *event = mp_pmu_plan(plan, options, pmus.at, MP_ROLE_TRACE, 0);
    struct perf_event_attr *attr = &event->attr;
    char *chosen = normalize(&plan->arena, options->pt_terms);
    attr->sample_period = 1;
    attr->exclude_kernel = !options->kernel_only; /* we could not decode the kernel's flow */
    event->name =
        mp_arena_format(&plan->arena, "intel_pt/%s/%c", chosen, options->kernel_only ? 'k' : 'u');
    for (size_t i = 0; i < MP_COUNT(terms); i++)
        free(set_term(pmus.at, &terms[i], terms[i].default_value, attr));
    MP_TRY(set_chosen(pmus.at, chosen, attr));
    if (attr->config & bits_of(pmus.at, "fup_on_ptw", 1))
        attr->config |= bits_of(pmus.at, "ptw", 1);
    if (options->period || options->ldlat_given || options->ops)
        mp_plan_remark(plan, "-c, -t and --ldlat have no effect on Intel PT.");
    mp_plan_add_tracker(plan, options);
    add_trace_info(plan, options, pmus.at);
    return NULL;
}

const struct mp_engine mp_engine_pt = {
    .name = "intel_pt",
    .plan = plan_pt,
    .source = &mp_perf_source,
    .breakpoints = &mp_perf_breakpoints,
    .trace = MP_TRACE_PT,
};

/* Finding and applying sort keys. */
#include "analysis/report/keys.h"

#include "base/clock.h"

#include <stdio.h>
#include <strings.h>

struct named_value {
    uint64_t key, value;
    uint32_t number; /* plus one */
};

struct mp_error *mp_key_find(const char *name, const struct mp_key **key)
{
    *key = NULL;
    for (const struct mp_key *each = mp_keys; each < mp_keys + mp_key_count; each++)
        if (strcasecmp(each->name, name) == 0 ||
            (!*key && *name && strncasecmp(each->name, name, strlen(name)) == 0))
            *key = each;
    if (*key)
        return NULL;
    MP_AUTOVEC mp_bytes names = {0};
    for (size_t i = 0; i < mp_key_count; i++) {
        mp_put(&names, mp_keys[i].name, strlen(mp_keys[i].name));
        mp_put(&names, i + 1 < mp_key_count ? ", " : ".", 2);
    }
    return mp_error(MP_ERROR_USAGE, "there is no sort key '%s'. Choose from: %s", name,
                    (const char *)names.at);
}

static const char *lacks_event(uint64_t needs, const struct mp_profile *profile)
{
    mp_vec_each (event, &profile->header->events.list)
        needs &= ~((event->attr.type == PERF_TYPE_TRACEPOINT ? MP_NEEDS_TRACEPOINT : 0) |
                   (event->attr.namespaces ? MP_NEEDS_NAMESPACES : 0));
    if (needs & MP_NEEDS_TRACEPOINT)
        return "tracepoints. Record with perf record -e SUBSYSTEM:EVENT";
    if (needs & MP_NEEDS_NAMESPACES)
        return "namespaces. Record with perf record --namespaces";
    if (needs & MP_NEEDS_HARDWARE && profile->measure == MP_MEASURE_TIME)
        return "data sources from the hardware. Record with a hardware --engine (see memprof "
               "doctor)";
    return NULL;
}

const char *mp_key_lacks(uint64_t needs, const struct mp_profile *profile)
{
    static const struct {
        uint64_t field;
        const char *remedy;
    } remedies[] = {
        {PERF_SAMPLE_ADDR, "data addresses. Record with memprof record, or perf record -d"},
        {PERF_SAMPLE_DATA_SRC, "data sources. Record with memprof record, or perf mem record"},
        {PERF_SAMPLE_CPU, "CPU numbers. Record with memprof record, or perf record --sample-cpu"},
        {PERF_SAMPLE_WEIGHT,
         "latencies. Record with a hardware engine (see memprof doctor), or perf record -W"},
        {PERF_SAMPLE_WEIGHT_STRUCT, "instruction latencies. Record with a hardware engine, or perf "
                                    "record -W, on Linux 5.12 or later"},
        {PERF_SAMPLE_PHYS_ADDR, "physical addresses. Record as root, with --phys-data"},
        {PERF_SAMPLE_DATA_PAGE_SIZE,
         "data page sizes. Record with a hardware engine and --data-page-size"},
        {PERF_SAMPLE_CODE_PAGE_SIZE, "code page sizes. Record with perf record --code-page-size"},
        {PERF_SAMPLE_CALLCHAIN, "call chains. Record with -g"},
        {PERF_SAMPLE_BRANCH_STACK, "branches. Record with -b or -j"},
        {PERF_SAMPLE_TRANSACTION, "transaction flags. Record with perf record --transaction"},
        {PERF_SAMPLE_CGROUP, "cgroups. Record with perf record --all-cgroups"},
        {PERF_SAMPLE_TIME, "times. Record with perf record -T"},
    };
    for (size_t i = 0; i < MP_COUNT(remedies) && !(needs & profile->sample_type); i++)
        if (needs & remedies[i].field)
            return remedies[i].remedy;
    return lacks_event(needs, profile);
}

struct mp_error *mp_key_context_init(struct mp_key_context *context, struct mp_profile *profile,
                                     const char *parent, uint64_t time_slice)
{
    *context = (struct mp_key_context){.texts = MP_TABLE(struct named_value, 2),
                                       .numbers = MP_TABLE(uint64_t, 1),
                                       .time_slice = time_slice ? time_slice : 100 * MP_MS};
    if (regcomp(&context->parent, parent ? parent : "^sys_|^do_page_fault",
                REG_EXTENDED | REG_NOSUB) != 0)
        return mp_error(MP_ERROR_USAGE,
                        "--parent takes an extended regular expression, and '%s' is none.", parent);
    context->profile = profile;
    return NULL;
}

void mp_key_context_deinit(struct mp_key_context *context)
{
    mp_table_deinit(&context->texts);
    mp_table_deinit(&context->data);
    mp_table_deinit(&context->numbers);
    mp_table_deinit(&context->formats);
    mp_table_deinit(&context->blocks);
    mp_arena_deinit(&context->arena);
    mp_vec_deinit(&context->scratch);
    if (context->profile)
        regfree(&context->parent);
}

static uint32_t number_of(struct mp_key_context *context, const struct mp_key *key, uint64_t value)
{
    struct named_value *named = mp_table_get(&context->texts, MP_KEY((uintptr_t)key, value));
    if (!named->number) {
        uint64_t text = (uintptr_t)key->name_value(context->profile, value);
        named->number =
            (uint32_t)mp_table_index(&context->numbers, mp_table_get(&context->numbers, &text)) + 1;
    }
    return named->number - 1;
}

uint64_t mp_key_value(struct mp_key_context *context, const struct mp_key *key)
{
    uint64_t value = key->value(context, context->step);
    if (!key->name_value)
        return value;
    struct mp_named *recent = &context->recent[(value + (uintptr_t)key) * 0x9e3779b97f4a7c15 >> 56];
    if (recent->key != key || recent->value != value)
        *recent = (struct mp_named){key, value, number_of(context, key, value)};
    return recent->number;
}

const char *mp_key_value_text(const struct mp_key_context *context, uint32_t number)
{
    return *(const char **)mp_table_at(&context->numbers, number);
}

void mp_key_print(const struct mp_key *key, struct mp_profile *profile, uint64_t value,
                  struct mp_key_text *out)
{
    out->text = key->print_value ? out->buffer : (const char *)(uintptr_t)value;
    if (key->print_value)
        key->print_value(profile, value, out);
}

/* The public API. It copies from the internal structs, so that those are free to change. */
#pragma GCC visibility push(default)
#include <memprof/memprof.h>
#pragma GCC visibility pop

#include "analysis/contention/contention.h"
#include "base/version.h"

#include <inttypes.h>

_Static_assert((int)MEMPROF_OP_MODIFY == MP_OP_MODIFY && (int)MEMPROF_OP_LOAD == MP_OP_LOAD,
               "cast");
_Static_assert((int)MEMPROF_MIXED == MP_MIXED && (int)MEMPROF_FALSE_SHARING == MP_FALSE_SHARING,
               "cast");

struct memprof_recording {
    const struct mp_recording *opened; /* NULL if opening failed */
    struct mp_resolver resolver;
    struct mp_diagnostics diagnostics;
    struct mp_query query;
    struct mp_error *error;
    bool reading, analysed;
    struct mp_pass pass;
    uint64_t lost; /* the records lost, as counted by the last complete pass */
    struct memprof_sample sample;
    struct mp_contention contention;
    struct memprof_finding *findings;
    struct mp_arena arena;
};

const char *memprof_version(void)
{
    return MP_VERSION;
}

static const char *copy_of(struct mp_arena *arena, const char *text)
{
    return text ? mp_arena_format(arena, "%s", text) : NULL;
}

/* A program built with a later header may ask for what this version cannot do. */
static struct mp_error *check_options(const struct memprof_options *given)
{
    if (given->size < sizeof(given->size))
        return mp_error(MP_ERROR_USAGE, "set the options' size to sizeof(struct memprof_options).");
    for (size_t i = sizeof(*given); i < given->size; i++)
        if (((const char *)given)[i])
            return mp_error(MP_ERROR_UNSUPPORTED,
                            "an option needs a later libmemprof than " MP_VERSION ".");
    return NULL;
}

struct memprof_recording *memprof_open(const char *path, const struct memprof_options *options)
{
    struct memprof_recording *recording = mp_zalloc(1, sizeof(*recording));
    struct mp_arena *arena = &recording->arena;
    struct memprof_options known = {0};
    recording->error = options ? check_options(options) : NULL;
    if (recording->error)
        return recording;
    if (options)
        memcpy(&known, options, MP_MIN(options->size, sizeof(known)));
    struct mp_search search = {copy_of(arena, known.symfs), copy_of(arena, known.build_id_cache)};
    if (!search.cache && getenv("HOME"))
        search.cache = mp_arena_format(arena, "%s/.debug", getenv("HOME"));
    recording->error =
        mp_recording_open(copy_of(arena, path ? path : ""), NULL, &recording->opened);
    if (recording->error)
        return recording;
    mp_resolver_init(&recording->resolver, recording->opened, &search);
    mp_diagnostics_merge(&recording->diagnostics, &recording->opened->diagnostics);
    recording->query = (struct mp_query){&recording->resolver, &recording->diagnostics};
    return recording;
}

void memprof_close(struct memprof_recording *recording)
{
    if (!recording)
        return;
    mp_contention_deinit(&recording->contention);
    mp_pass_deinit(&recording->pass);
    mp_resolver_deinit(&recording->resolver);
    mp_diagnostics_deinit(&recording->diagnostics);
    mp_recording_close(recording->opened);
    mp_arena_deinit(&recording->arena);
    free(recording->error);
    free(recording);
}

const char *memprof_error(const struct memprof_recording *recording)
{
    return recording->error ? recording->error->message : NULL;
}

const char *memprof_warning(struct memprof_recording *recording, size_t index)
{
    struct mp_diagnostics *diagnostics = &recording->diagnostics;
    if (!recording->opened)
        return NULL;
    if (!recording->reading && recording->lost)
        mp_warn(diagnostics, "%" PRIu64 " records were lost while recording.", recording->lost);
    mp_resolver_check_binaries(&recording->resolver, diagnostics);
    return index < diagnostics->warnings.count ? diagnostics->warnings.at[index] : NULL;
}

const struct memprof_sample *memprof_next_sample(struct memprof_recording *recording)
{
    if (!recording->opened)
        return NULL;
    if (!recording->reading) {
        mp_pass_deinit(&recording->pass);
        mp_pass_init(&recording->pass, &recording->query, MP_PASS_SUMMARY);
    }
    const struct mp_step *step;
    while ((step = mp_pass_next(&recording->pass)) && !step->sample)
        continue;
    recording->reading = step;
    if (!step) {
        recording->lost = recording->pass.summary.totals.lost;
        return NULL;
    }
    const struct mp_sample *sample = step->sample;
    recording->sample = (struct memprof_sample){
        .event = recording->opened->header->events.list.at[sample->event].name,
        .comm = step->comm,
        .time = sample->time,
        .ip = sample->ip,
        .address = sample->addr,
        .physical_address = sample->phys_addr,
        .period = sample->period,
        .latency = sample->weight,
        .data_src = sample->data_src,
        .pid = sample->pid,
        .tid = sample->tid,
        .cpu = (int32_t)sample->cpu,
        .size = sample->extra.size,
        .op = (enum memprof_op)step->source.op,
        .level = mp_level_name(step->source.level),
        .locked = step->source.locked,
        .hitm = step->source.transfer == MP_TRANSFER_HITM,
        .remote = step->source.remote,
        .address_inferred = sample->extra.flags & MP_ACCESS_INFERRED};
    return &recording->sample;
}

static struct memprof_finding publish(struct mp_arena *arena, const struct mp_finding *finding)
{
    struct memprof_access *accesses =
        mp_arena_alloc(arena, finding->access_count * sizeof(*accesses));
    const struct memprof_access **list =
        mp_arena_alloc(arena, finding->access_count * sizeof(void *));
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct mp_access *access = &finding->accesses[i];
        list[i] = &accesses[i];
        accesses[i] = (struct memprof_access){access->pid,
                                              access->tid,
                                              access->offset,
                                              access->size,
                                              (enum memprof_op)access->op,
                                              access->samples,
                                              access->data,
                                              access->symbol,
                                              access->srcline,
                                              mp_access_origin(access)};
    }
    return (struct memprof_finding){finding->address,
                                    (enum memprof_verdict)finding->verdict,
                                    finding->cost,
                                    finding->share,
                                    finding->samples,
                                    finding->object,
                                    finding->advice,
                                    finding->access_count,
                                    list};
}

const struct memprof_finding *memprof_finding_at(struct memprof_recording *recording, size_t index)
{
    struct mp_contention *contention = &recording->contention;
    if (recording->opened && !recording->analysed) {
        recording->analysed = true;
        recording->reading = false;
        recording->error =
            mp_contention_find(&recording->query, &(struct mp_contention_options){0}, contention);
        recording->lost = MP_MAX(recording->lost, contention->summary.totals.lost);
        const char *doubt = mp_contention_blindness(&contention->summary, MP_FEW_SAMPLES);
        if (doubt && !recording->error)
            mp_warn(&recording->diagnostics, "this run may hide contention: %s.", doubt);
        recording->findings = mp_arena_alloc(&recording->arena, contention->findings.count *
                                                                    sizeof(*recording->findings));
        for (size_t i = 0; i < contention->findings.count; i++)
            recording->findings[i] = publish(&recording->arena, &contention->findings.at[i]);
    }
    return index < contention->findings.count ? &recording->findings[index] : NULL;
}

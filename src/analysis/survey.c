/* The first pass: which lines deserve a closer look. */
#include "analysis/evidence.h"
#include "perfdata/handover.h"

/* Of the lines on which no hand-over was seen, only the heaviest are examined. */
enum { MAX_QUIET_CANDIDATES = 50000, MAX_STREAMS = 1 << 18, BATCH = 64 };

struct sighting {
    uint64_t line, weight;
    uint32_t tid, cpu, flags;
};

/* With a million lines, each lookup misses the cache. Batches let those misses overlap. */
struct batch {
    size_t count;
    struct sighting at[BATCH];
};

static void flush(struct mp_table *lines, struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        mp_table_prefetch_entry(lines, mp_hash(&batch->at[i].line, 1));
    for (const struct sighting *seen = batch->at; seen < batch->at + batch->count; seen++) {
        struct mp_line *line = mp_table_get(lines, &seen->line);
        if (!line->weight) {
            line->tid = seen->tid;
            line->cpu = seen->cpu;
        }
        line->weight += seen->weight;
        line->flags |= seen->flags | (seen->tid != line->tid ? MP_LINE_THREADS : 0) |
                       (seen->cpu != line->cpu ? MP_LINE_CPUS : 0);
    }
    batch->count = 0;
}

static void sight(struct mp_evidence *evidence, struct batch *batch, const struct mp_step *step,
                  uint64_t location)
{
    uint32_t flags = (mp_effective_op(&step->source) & MP_OP_STORE ? MP_LINE_WRITTEN : 0) |
                     (step->source.transfer ? MP_LINE_TRANSFERRED : 0);
    struct sighting *seen = &batch->at[batch->count++];
    *seen = (struct sighting){location & -evidence->profile->line_size, step->weight,
                              step->sample->tid, mp_effective_cpu(step->sample), flags};
    mp_table_prefetch_slot(&evidence->lines, mp_hash(&seen->line, 1));
    if (batch->count == BATCH)
        flush(&evidence->lines, batch);
}

static void extend_stream(struct mp_table *streams, const struct mp_step *step, uint64_t location)
{
    const uint64_t key[] = {location >> 32 << 32 | step->sample->tid, step->sample->ip};
    struct mp_stream *stream =
        streams->count < MAX_STREAMS ? mp_table_get(streams, key) : mp_table_find(streams, key);
    uint32_t at = (uint32_t)location;
    if (!stream)
        return;
    if (!stream->samples++)
        stream->low = stream->high = stream->last = at;
    stream->stride =
        (uint32_t)mp_gcd(at > stream->last ? at - stream->last : stream->last - at, stream->stride);
    stream->forward += at > stream->last;
    stream->last = at;
    stream->low = MP_MIN(stream->low, at);
    stream->high = MP_MAX(stream->high, at);
    stream->weight += step->weight;
    stream->writes |= (mp_effective_op(&step->source) & MP_OP_STORE) != 0;
}

uint64_t mp_locate_in(struct mp_profile *profile, uint64_t pid, uint64_t tid, uint64_t address)
{
    return mp_profile_locate(
        profile, mp_machine_thread(&profile->machine, (uint32_t)pid, (uint32_t)tid)->space,
        address);
}

static void survey_probe(struct mp_evidence *evidence, struct mp_cursor body)
{
    struct mp_probe probe;
    struct mp_handovers handovers;
    if (!mp_probe_parse(body, &probe))
        return;
    mp_probe_handovers(&probe, &handovers);
    if (!handovers.positive)
        return;
    const struct mp_watch *watch = probe.watches;
    uint64_t location = mp_locate_in(evidence->profile, watch->pid, watch->tid, watch->addr);
    struct mp_line *line =
        mp_table_get(&evidence->lines, MP_KEY(location & -evidence->profile->line_size));
    line->flags |= MP_LINE_THREADS | MP_LINE_CPUS | MP_LINE_WRITTEN | MP_LINE_TRANSFERRED;
}

static void nominate(struct mp_evidence *evidence, struct mp_line *line)
{
    mp_vec_push(&evidence->candidates, {.location = line->location, .node = -1});
    line->candidate = (uint32_t)evidence->candidates.count;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct mp_line *a = *(struct mp_line *const *)left, *b = *(struct mp_line *const *)right;
    return a->weight != b->weight ? MP_COMPARE(b->weight, a->weight)
                                  : MP_COMPARE(a->location, b->location);
}

static void choose_candidates(struct mp_evidence *evidence)
{
    const uint32_t shared = MP_LINE_THREADS | MP_LINE_WRITTEN;
    MP_AUTOVEC MP_VEC(struct mp_line *) quiet = {0};
    mp_table_each (struct mp_line, line, &evidence->lines) {
        evidence->shared_lines += (line->flags & shared) == shared;
        if (line->flags & MP_LINE_TRANSFERRED)
            nominate(evidence, line);
        else if ((line->flags & shared) == shared && line->flags & MP_LINE_CPUS)
            mp_vec_push(&quiet, line);
    }
    if (quiet.count > MAX_QUIET_CANDIDATES)
        mp_vec_sort(&quiet, heaviest_first);
    for (size_t i = 0; i < MP_MIN(quiet.count, MAX_QUIET_CANDIDATES); i++)
        nominate(evidence, quiet.at[i]);
}

void mp_survey(struct mp_evidence *evidence)
{
    struct mp_profile *profile = evidence->profile;
    struct batch batch = {0};
    struct mp_step step;
    bool transfers = false; /* where the hardware reports them, no pattern needs to be inferred */
    for (mp_profile_begin(profile, &step); mp_profile_next(profile, &step);) {
        const struct mp_sample *sample = step.sample;
        if (!sample && step.record.note == MP_NOTE_PROBE && !evidence->without_probes)
            survey_probe(evidence, step.record.body);
        if (!sample || !mp_adopt_nearby(&step) || mp_is_doubtful(sample))
            continue;
        uint64_t location = mp_profile_locate(profile, step.space, sample->addr);
        sight(evidence, &batch, &step, location);
        uint64_t room = profile->line_size - (location & (profile->line_size - 1));
        if (sample->extra.size > room)
            sight(evidence, &batch, &step,
                  mp_profile_locate(profile, step.space, sample->addr + room));
        transfers |= step.source.transfer != MP_TRANSFER_NONE;
        if (!transfers && !(sample->extra.flags & MP_ACCESS_FRAME))
            extend_stream(&evidence->streams, &step, location);
    }
    flush(&evidence->lines, &batch);
    choose_candidates(evidence);
    if (transfers)
        mp_table_deinit(&evidence->streams);
}

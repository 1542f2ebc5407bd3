/* The second pass: every sample on a candidate, by thread, instruction and bytes. */
#include "analysis/contention/access_sources.h"
#include "analysis/contention/evidence.h"
#include "base/batch_queue.h"
#include "base/prefetch.h"
#include "profile/site.h"

enum { FILTER_BITS_PER_CANDIDATE = 16 };

/* A sample on one line, with all that depends on the machine's state at its time looked up. */
struct visit {
    struct mp_timeline_access moment;
    struct mp_data_access access;
    struct mp_source source;
    const char *comm;
    uint64_t ip, charge;
    uint32_t pid, cpu, routine, block, size;
    int16_t node;
    uint8_t flags;
    bool exact_ip, doubtful, skidded;
    bool spilled; /* the end of the visit before, which crossed into this line */
};

struct collector {
    struct mp_evidence *evidence;
    struct mp_batch_queue queue;
    uint64_t *filter; /* a bit is set for the hash of each line that is a candidate */
    size_t filter_mask;
    _Alignas(64) bool in_pattern; /* the last visit was; only the thread that takes them knows */
};

/*
 * Two threads meet in an array if one is between where the other was and is, at about that time.
 * In one that outgrows the caches, a jump back to the start passes nobody.
 */
static bool meets_another(struct mp_pattern *pattern, uint64_t span,
                          const struct mp_timeline_access *moment, uint64_t location)
{
    const size_t room = MP_COUNT(pattern->recent), known = MP_MIN(pattern->count, room);
    const struct mp_recent now = {moment->time, location, moment->tid, moment->cpu}, *own = NULL;
    for (size_t age = 1; age <= known && !own; age++)
        if (pattern->recent[(pattern->count - age) % room].tid == now.tid)
            own = &pattern->recent[(pattern->count - age) % room];
    bool meets = false;
    if (own && now.time - own->time <= MP_NEAR_TIME) {
        uint64_t low = MP_MIN(own->location, location), high = MP_MAX(own->location, location);
        for (const struct mp_recent *other = pattern->recent; other < pattern->recent + known;
             other++)
            meets |= other->tid != now.tid && other->cpu != now.cpu && other->time >= own->time &&
                     other->location >= low && other->location <= high;
        meets &= span <= MP_CACHED_BYTES || high - low <= span / 2;
    }
    pattern->recent[pattern->count++ % room] = now;
    return meets;
}

static void add_to_line(struct mp_evidence *evidence, struct mp_candidate *candidate,
                        const struct visit *visit)
{
    if (candidate->node < 0)
        candidate->node = visit->node;
    candidate->remote_hitm += visit->source.transfer == MP_TRANSFER_HITM && visit->source.remote;
    candidate->peer += visit->source.transfer == MP_TRANSFER_PEER;

    uint32_t last_tid = candidate->timeline.tid, last_cpu = candidate->timeline.cpu;
    mp_timeline_add(&candidate->timeline, &visit->moment);
    if (candidate->timeline.current.samples == 1 && candidate->timeline.previous.samples) {
        mp_runner_ask(evidence, last_tid, candidate);
        const struct mp_topology *topology = &evidence->recording->header->topology;
        candidate->distances[mp_topology_distance(topology, last_cpu, visit->cpu)]++;
    }
    if (candidate->pattern) {
        struct mp_pattern *pattern = &evidence->patterns.at[candidate->pattern - 1];
        pattern->meetings +=
            meets_another(pattern, candidate->span, &visit->moment, visit->access.location);
    }
}

static uint32_t candidate_of(const struct mp_evidence *evidence, const struct visit *visit)
{
    uint64_t location = visit->access.location;
    const struct mp_line *line =
        mp_table_find_word(&evidence->lines, location & -evidence->line_size);
    const struct mp_stream *stream =
        evidence->patterns.count && !visit->spilled
            ? mp_table_find(&evidence->streams,
                            MP_KEY(location >> 32 << 32 | visit->moment.tid, visit->ip))
            : NULL;
    if (stream && stream->candidate && !(line && line->flags & MP_LINE_OWN))
        return stream->candidate;
    return line ? line->candidate : 0;
}

/* Gives the use that counts the visit as a sample, if one does. */
static struct mp_use *take_visit(struct collector *collector, const struct visit *visit)
{
    struct mp_evidence *evidence = collector->evidence;
    uint32_t index = visit->spilled && collector->in_pattern ? 0 : candidate_of(evidence, visit);
    collector->in_pattern = index && evidence->candidates.at[index - 1].pattern;
    if (!index)
        return NULL;
    const struct mp_source *source = &visit->source;
    uint64_t weight = visit->moment.weight;
    struct mp_use *use = mp_evidence_use(evidence, index, visit->size, &visit->access,
                                         (struct mp_use){.tid = visit->moment.tid,
                                                         .op = mp_effective_op(source),
                                                         .locked = source->locked,
                                                         .block = visit->block,
                                                         .ip = visit->ip,
                                                         .pid = visit->pid,
                                                         .routine = visit->routine,
                                                         .exact_ip = visit->exact_ip});
    use->comm = visit->comm;
    use->stall_weight += visit->flags & MP_ACCESS_STALL ? weight : 0;
    if (visit->doubtful) {
        use->doubtful += weight;
        return NULL;
    }
    evidence->store_charges += visit->charge;
    add_to_line(evidence, &evidence->candidates.at[index - 1], visit);
    use->samples++;
    use->weight += weight;
    use->skid += visit->skidded ? weight : 0;
    use->inferred += visit->flags & MP_ACCESS_INFERRED;
    use->hitm += source->transfer == MP_TRANSFER_HITM;
    use->transfers += source->transfer != MP_TRANSFER_NONE;
    use->transfer_weight += source->transfer ? weight : 0;
    return use;
}

struct batch {
    struct collector *collector;
    const struct mp_evidence *evidence;
    const struct visit *visits;
};

static inline uint64_t line_hash(const struct batch *batch, size_t index)
{
    return mp_hash(MP_KEY(batch->visits[index].access.location & -batch->evidence->line_size), 1);
}

static inline void prefetch_slot(void *context, size_t index)
{
    const struct batch *batch = context;
    mp_table_prefetch_slot(&batch->evidence->lines, line_hash(batch, index));
}

static inline void prefetch_line(void *context, size_t index)
{
    const struct batch *batch = context;
    mp_table_prefetch_entry(&batch->evidence->lines, line_hash(batch, index));
}

static inline void prefetch_candidate(void *context, size_t index)
{
    const struct batch *batch = context;
    uint32_t number = candidate_of(batch->evidence, &batch->visits[index]);
    for (size_t byte = 0; number && byte < sizeof(struct mp_candidate); byte += 64)
        __builtin_prefetch((const char *)&batch->evidence->candidates.at[number - 1] + byte);
}

static inline void take_queued(void *context, size_t index)
{
    const struct batch *batch = context;
    take_visit(batch->collector, &batch->visits[index]);
}

static void take_visits(void *context, const void *visits, size_t count)
{
    struct collector *collector = context;
    mp_prefetch_loop(&(struct batch){collector, collector->evidence, visits}, count, prefetch_slot,
                     prefetch_line, prefetch_candidate, take_queued);
}

static size_t filter_bit(const struct collector *collector, uint64_t location)
{
    return mp_hash(MP_KEY(location & -collector->evidence->line_size), 1) & collector->filter_mask;
}

static void visit_line(struct collector *collector, const struct mp_step *step, uint64_t address)
{
    struct mp_evidence *evidence = collector->evidence;
    struct mp_resolver *resolver = evidence->resolver;
    const struct mp_sample *sample = step->sample;
    size_t bit = filter_bit(collector, mp_resolver_locate(resolver, step->space, address));
    if (!evidence->patterns.count && !(collector->filter[bit / 64] >> bit % 64 & 1))
        return;
    uint64_t charge = mp_store_charge(evidence->recording, step);
    struct visit visit = {
        .moment = {sample->time, step->weight + charge, sample->tid, mp_effective_cpu(sample),
                   (mp_effective_op(&step->source) & MP_OP_STORE) != 0},
        .access =
            mp_data_access_of(resolver, step->space, sample->ip, sample->extra.callers, address),
        .source = step->source,
        .comm = step->comm,
        .ip = sample->ip,
        .charge = charge,
        .pid = sample->pid,
        .cpu = sample->cpu,
        .routine = sample->extra.routine,
        .block = sample->extra.block,
        .size = sample->extra.size ? (uint32_t)(sample->addr + sample->extra.size - address) : 0,
        .node = (int16_t)mp_recording_data_node(evidence->recording, sample),
        .flags = sample->extra.flags,
        .exact_ip = sample->misc & PERF_RECORD_MISC_EXACT_IP,
        .doubtful = mp_is_doubtful(sample),
        .skidded = sample->extra.nearby.addr,
        .spilled = address != sample->addr};
    /* Sources need the whole sample, and runners must be kept in step with the visits. */
    if (!evidence->sources && evidence->recording->measure != MP_MEASURE_TIME) {
        *(struct visit *)mp_batch_queue_next(&collector->queue) = visit;
        return;
    }
    struct mp_use *use = take_visit(collector, &visit);
    if (use && evidence->sources)
        mp_sources_add(evidence->sources, use, step, visit.access.location, visit.spilled);
}

static void collect_sample(struct collector *collector, struct mp_step *step)
{
    struct mp_evidence *evidence = collector->evidence;

    const struct mp_sample *sample = step->sample;
    if (evidence->sources)
        mp_sources_count(evidence->sources, sample);
    if (evidence->recording->measure == MP_MEASURE_TIME)
        mp_runner_add(evidence, sample);
    if (sample->extra.flags & MP_ACCESS_STALL) {
        struct mp_stall_group *group = mp_table_get(
            &evidence->groups, MP_KEY((uint64_t)sample->tid << 32 | sample->extra.routine));
        group->weight += step->weight;
    }
    if (!mp_adopt_nearby(step))
        return;
    visit_line(collector, step, sample->addr);
    uint64_t room = evidence->line_size - (sample->addr & (evidence->line_size - 1));
    if (sample->extra.size > room)
        visit_line(collector, step, sample->addr + room);
}

static void collect_note(struct mp_evidence *evidence, struct mp_record *record)
{
    struct mp_probe probe;
    struct mp_suspect suspect;
    if (record->note == MP_NOTE_PROBE && mp_probe_parse(record->body, &probe))
        mp_collect_probe(evidence, &probe, record->time);
    if (record->note != MP_NOTE_SUSPECT)
        return;
    mp_note_take_words(&record->body, &suspect, sizeof(suspect));
    uint64_t candidate = mp_candidate_at(
        evidence, mp_locate_in(evidence->resolver, suspect.pid, suspect.tid, suspect.addr));
    if (candidate)
        mp_table_get(&evidence->links,
                     MP_KEY(candidate << 32 | (uint32_t)suspect.tid, (uint32_t)suspect.routine));
}

static void fill_filter(struct collector *collector)
{
    const struct mp_evidence *evidence = collector->evidence;
    size_t bits = 1 << 16;
    while (bits < evidence->candidates.count * FILTER_BITS_PER_CANDIDATE)
        bits *= 2;
    collector->filter = mp_zalloc(bits / 64, sizeof(uint64_t));
    collector->filter_mask = bits - 1;
    mp_vec_each (candidate, &evidence->candidates) {
        size_t bit = filter_bit(collector, candidate->location);
        collector->filter[bit / 64] |= UINT64_C(1) << bit % 64;
    }
}

void mp_collect(struct mp_evidence *evidence)
{
    struct collector collector = {evidence, {take_visits, &collector, sizeof(struct visit)}};
    MP_AUTO(mp_pass_deinit) struct mp_pass pass;
    fill_filter(&collector);
    mp_pass_init(&pass, evidence->query, 0);
    for (struct mp_step *step; (step = mp_pass_next(&pass));) {
        if (step->sample) {
            collect_sample(&collector, step);
        } else if (!evidence->without_probes &&
                   (step->record.note == MP_NOTE_PROBE || step->record.note == MP_NOTE_SUSPECT)) {
            mp_batch_queue_finish(&collector.queue);
            collect_note(evidence, &step->record);
        }
    }
    mp_batch_queue_finish(&collector.queue);
    free(collector.filter);
    /* Writes that are near in time count in an array only if the threads are also near in place. */
    mp_vec_each (pattern, &evidence->patterns) {
        struct mp_timeline *timeline = &evidence->candidates.at[pattern->candidate - 1].timeline;
        timeline->near_writes = MP_MIN(timeline->near_writes, pattern->meetings);
    }
}

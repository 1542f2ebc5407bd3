/* The second pass: every sample on a candidate, by thread, instruction and bytes. */
#include "analysis/contention/access_sources.h"
#include "analysis/contention/evidence.h"
#include "base/batch_queue.h"
#include "profile/site.h"

enum { AHEAD = 8, FILTER_BITS_PER_CANDIDATE = 16 };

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

struct mp_use *mp_evidence_use(struct mp_evidence *evidence, uint32_t candidate, uint64_t size,
                               const struct mp_data_access *access, struct mp_use key)
{
    struct mp_candidate *owner = &evidence->candidates.at[candidate - 1];
    uint64_t width = owner->stride ? owner->stride : evidence->profile->line_size;
    uint32_t block = key.block;
    owner->mapping = access->mapping;
    key.candidate = candidate;
    key.offset = (uint16_t)((access->location - owner->location) % width);
    key.size = (uint16_t)MP_MIN(size, width - key.offset);
    key.site = access->site;
    key.caller = access->caller;
    key.area = access->area;
    key.block = owner->pattern ? block != 0 : block; /* a pattern may run over many blocks */
    uint64_t words[MP_USE_KEY_SIZE / 8];
    memcpy(words, &key, sizeof(words));
    struct mp_use *use = mp_table_find(&evidence->uses, words);
    if (!use) {
        use = mp_table_insert(&evidence->uses, words);
        *use = key;
        use->location = access->location;
        use->address = access->address;
        use->first_block = block;
    }
    return use;
}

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
        const struct mp_topology *topology = &evidence->profile->header->topology;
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
        mp_table_find_word(&evidence->lines, location & -evidence->profile->line_size);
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

/* A visit leads through a slot and a line to a candidate. Each is fetched some visits ahead. */
static void take_visits(void *context, const void *batch, size_t count)
{
    struct collector *collector = context;
    const struct mp_evidence *evidence = collector->evidence;
    const struct visit *visits = batch;
    const uint64_t mask = -evidence->profile->line_size;
    for (size_t i = 0; i < count + 3 * AHEAD; i++) {
        if (i < count)
            mp_table_prefetch_slot(&evidence->lines,
                                   mp_hash(MP_KEY(visits[i].access.location & mask), 1));
        if (i - AHEAD < count)
            mp_table_prefetch_entry(&evidence->lines,
                                    mp_hash(MP_KEY(visits[i - AHEAD].access.location & mask), 1));
        uint32_t index = i - 2 * AHEAD < count ? candidate_of(evidence, &visits[i - 2 * AHEAD]) : 0;
        for (size_t byte = 0; index && byte < sizeof(struct mp_candidate); byte += 64)
            __builtin_prefetch((const char *)&evidence->candidates.at[index - 1] + byte);
        if (i >= 3 * AHEAD)
            take_visit(collector, &visits[i - 3 * AHEAD]);
    }
}

static size_t filter_bit(const struct collector *collector, uint64_t location)
{
    return mp_hash(MP_KEY(location & -collector->evidence->profile->line_size), 1) &
           collector->filter_mask;
}

static void visit_line(struct collector *collector, const struct mp_step *step, uint64_t address)
{
    struct mp_evidence *evidence = collector->evidence;
    struct mp_profile *profile = evidence->profile;
    const struct mp_sample *sample = step->sample;
    size_t bit = filter_bit(collector, mp_profile_locate(profile, step->space, address));
    if (!evidence->patterns.count && !(collector->filter[bit / 64] >> bit % 64 & 1))
        return;
    uint64_t charge = mp_store_charge(profile, step);
    struct visit visit = {
        .moment = {sample->time, step->weight + charge, sample->tid, mp_effective_cpu(sample),
                   (mp_effective_op(&step->source) & MP_OP_STORE) != 0},
        .access =
            mp_data_access_of(profile, step->space, sample->ip, sample->extra.callers, address),
        .source = step->source,
        .comm = step->comm,
        .ip = sample->ip,
        .charge = charge,
        .pid = sample->pid,
        .cpu = sample->cpu,
        .routine = sample->extra.routine,
        .block = sample->extra.block,
        .size = sample->extra.size ? (uint32_t)(sample->addr + sample->extra.size - address) : 0,
        .node = (int16_t)mp_profile_data_node(profile, sample),
        .flags = sample->extra.flags,
        .exact_ip = sample->misc & PERF_RECORD_MISC_EXACT_IP,
        .doubtful = mp_is_doubtful(sample),
        .skidded = sample->extra.nearby.addr,
        .spilled = address != sample->addr};
    /* Sources need the whole sample, and runners must be kept in step with the visits. */
    if (!evidence->sources && profile->measure != MP_MEASURE_TIME) {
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
    const struct mp_profile *profile = evidence->profile;
    const struct mp_sample *sample = step->sample;
    if (evidence->sources)
        mp_sources_count(evidence->sources, sample);
    if (profile->measure == MP_MEASURE_TIME)
        mp_runner_add(evidence, sample);
    if (sample->extra.flags & MP_ACCESS_STALL) {
        struct mp_stall_group *group = mp_table_get(
            &evidence->groups, MP_KEY((uint64_t)sample->tid << 32 | sample->extra.routine));
        group->weight += step->weight;
    }
    if (!mp_adopt_nearby(step))
        return;
    visit_line(collector, step, sample->addr);
    uint64_t room = profile->line_size - (sample->addr & (profile->line_size - 1));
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
        evidence, mp_locate_in(evidence->profile, suspect.pid, suspect.tid, suspect.addr));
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
    struct mp_step step;
    fill_filter(&collector);
    for (mp_profile_begin(evidence->profile, &step); mp_profile_next(evidence->profile, &step);) {
        if (step.sample) {
            collect_sample(&collector, &step);
        } else if (!evidence->without_probes &&
                   (step.record.note == MP_NOTE_PROBE || step.record.note == MP_NOTE_SUSPECT)) {
            mp_batch_queue_finish(&collector.queue);
            collect_note(evidence, &step.record);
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

/* The second pass: every sample on a candidate, by thread, instruction and bytes. */
#include "analysis/evidence.h"
#include "analysis/site.h"
#include "analysis/sources.h"

struct mp_use *mp_evidence_use(struct mp_evidence *evidence, uint32_t candidate, uint64_t size,
                               const struct mp_clue *clue, struct mp_use key)
{
    struct mp_candidate *owner = &evidence->candidates.at[candidate - 1];
    uint64_t width = owner->stride ? owner->stride : evidence->profile->line_size;
    uint32_t block = key.block;
    owner->mapping = clue->mapping;
    key.candidate = candidate;
    key.offset = (uint16_t)((clue->location - owner->location) % width);
    key.size = (uint16_t)MP_MIN(size, width - key.offset);
    key.site = clue->site;
    key.caller = clue->caller;
    key.area = clue->area;
    key.block = owner->pattern ? block != 0 : block; /* a pattern may run over many blocks */
    uint64_t words[MP_USE_KEY_SIZE / 8];
    memcpy(words, &key, sizeof(words));
    struct mp_use *use = mp_table_find(&evidence->uses, words);
    if (!use) {
        use = mp_table_insert(&evidence->uses, words);
        *use = key;
        use->location = clue->location;
        use->address = clue->address;
        use->first_block = block;
    }
    return use;
}

/* Two threads meet in an array if one is between where the other was and is, at about that time. */
static bool meets_another(struct mp_pattern *pattern, const struct mp_sample *sample,
                          uint64_t location)
{
    const size_t room = MP_COUNT(pattern->recent), known = MP_MIN(pattern->count, room);
    const struct mp_recent now = {sample->time, location, sample->tid, mp_effective_cpu(sample)},
                           *own = NULL;
    bool meets = false;
    for (size_t age = 1; age <= known && !own; age++)
        if (pattern->recent[(pattern->count - age) % room].tid == now.tid)
            own = &pattern->recent[(pattern->count - age) % room];
    for (const struct mp_recent *other = pattern->recent; own && other < pattern->recent + known;
         other++)
        meets |= other->tid != now.tid && other->cpu != now.cpu && other->time >= own->time &&
                 now.time - own->time <= MP_NEAR_TIME &&
                 other->location >= MP_MIN(own->location, location) &&
                 other->location <= MP_MAX(own->location, location);
    pattern->recent[pattern->count++ % room] = now;
    return meets;
}

static void add_to_line(struct mp_evidence *evidence, struct mp_candidate *candidate,
                        const struct mp_step *step, uint64_t location, uint64_t weight)
{
    struct mp_profile *profile = evidence->profile;
    const struct mp_sample *sample = step->sample;
    if (candidate->node < 0)
        candidate->node = mp_profile_data_node(profile, sample);
    candidate->remote_hitm += step->source.transfer == MP_TRANSFER_HITM && step->source.remote;
    candidate->peer += step->source.transfer == MP_TRANSFER_PEER;
    uint64_t near_writes = candidate->timeline.near_writes;
    uint32_t last_tid = candidate->timeline.tid, last_cpu = candidate->timeline.cpu;
    mp_timeline_add(&candidate->timeline, step, weight);
    if (candidate->timeline.current.samples == 1 && candidate->timeline.previous.samples) {
        mp_runner_ask(evidence, last_tid, candidate);
        candidate
            ->distances[mp_topology_distance(&profile->header->topology, last_cpu, sample->cpu)]++;
    }
    if (candidate->pattern &&
        !meets_another(&evidence->patterns.at[candidate->pattern - 1], sample, location))
        candidate->timeline.near_writes = near_writes;
}

static void add_sample(struct mp_evidence *evidence, const struct mp_step *step, uint32_t index,
                       uint64_t address, uint64_t location)
{
    struct mp_profile *profile = evidence->profile;
    const struct mp_sample *sample = step->sample;
    const struct mp_source *source = &step->source;
    uint64_t charge = mp_store_charge(profile, step), weight = step->weight + charge;
    struct mp_clue clue =
        mp_clue_of(profile, step->space, sample->ip, sample->extra.callers, address);
    struct mp_use *use = mp_evidence_use(
        evidence, index, sample->extra.size ? sample->addr + sample->extra.size - address : 0,
        &clue,
        (struct mp_use){.tid = sample->tid,
                        .op = mp_effective_op(source),
                        .locked = source->locked,
                        .block = sample->extra.block,
                        .ip = sample->ip,
                        .pid = sample->pid,
                        .routine = sample->extra.routine,
                        .exact_ip = (sample->misc & PERF_RECORD_MISC_EXACT_IP) != 0});
    use->comm = step->comm;
    use->stall_weight += sample->extra.flags & MP_ACCESS_STALL ? weight : 0;
    if (mp_is_doubtful(sample)) {
        use->doubtful += weight;
        return;
    }
    evidence->store_charges += charge;
    add_to_line(evidence, &evidence->candidates.at[index - 1], step, location, weight);
    if (evidence->sources)
        mp_sources_add(evidence->sources, use, step, location, address != sample->addr);
    use->samples++;
    use->weight += weight;
    use->skid += sample->extra.nearby.addr ? weight : 0;
    use->inferred += sample->extra.flags & MP_ACCESS_INFERRED;
    use->hitm += source->transfer == MP_TRANSFER_HITM;
    use->transfers += source->transfer != MP_TRANSFER_NONE;
    use->transfer_weight += source->transfer ? weight : 0;
}

static uint32_t candidate_of(const struct mp_evidence *evidence, const struct mp_sample *sample,
                             uint64_t location)
{
    const struct mp_line *line =
        mp_table_find(&evidence->lines, MP_KEY(location & -evidence->profile->line_size));
    const struct mp_stream *stream =
        evidence->patterns.count
            ? mp_table_find(&evidence->streams,
                            MP_KEY(location >> 32 << 32 | sample->tid, sample->ip))
            : NULL;
    if (stream && stream->candidate && !(line && line->flags & MP_LINE_OWN))
        return stream->candidate;
    return line ? line->candidate : 0;
}

static void gather_sample(struct mp_evidence *evidence, struct mp_step *step)
{
    struct mp_profile *profile = evidence->profile;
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
    uint64_t location = mp_profile_locate(profile, step->space, sample->addr);
    uint32_t first = candidate_of(evidence, sample, location);
    if (first)
        add_sample(evidence, step, first, sample->addr, location);
    uint64_t room = profile->line_size - (location & (profile->line_size - 1));
    if (sample->extra.size <= room || (first && evidence->candidates.at[first - 1].pattern))
        return;
    location = mp_profile_locate(profile, step->space, sample->addr + room);
    const struct mp_line *next = mp_table_find(&evidence->lines, &location);
    if (next && next->candidate)
        add_sample(evidence, step, next->candidate, sample->addr + room, location);
}

static void gather_note(struct mp_evidence *evidence, struct mp_record *record)
{
    struct mp_probe probe;
    struct mp_suspect suspect;
    if (record->note == MP_NOTE_PROBE && mp_probe_parse(record->body, &probe))
        mp_gather_probe(evidence, &probe, record->time);
    if (record->note != MP_NOTE_SUSPECT)
        return;
    mp_note_take_words(&record->body, &suspect, sizeof(suspect));
    uint64_t candidate = mp_candidate_at(
        evidence, mp_locate_in(evidence->profile, suspect.pid, suspect.tid, suspect.addr));
    if (candidate)
        mp_table_get(&evidence->links,
                     MP_KEY(candidate << 32 | (uint32_t)suspect.tid, (uint32_t)suspect.routine));
}

void mp_gather(struct mp_evidence *evidence)
{
    struct mp_step step;
    for (mp_profile_begin(evidence->profile, &step); mp_profile_next(evidence->profile, &step);) {
        if (step.sample)
            gather_sample(evidence, &step);
        else if (!evidence->without_probes)
            gather_note(evidence, &step.record);
    }
}

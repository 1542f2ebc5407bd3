#include "analysis/contention/collect.h"

#include "analysis/contention/access.h"
#include "analysis/contention/collect_probes.h"
#include "base/batch_queue.h"
#include "base/prefetch.h"

enum { FILTER_BITS_PER_CANDIDATE = 16, MAX_COINCIDENCES = 1 << 20 };

/* A sample on one line, with all that depends on the machine's state at its time looked up. */
struct line_access {
    struct mp_line_sample sample;
    struct mp_data_access data;
    struct mp_source source;
    const struct mp_surroundings *code;
    const char *comm;
    uint64_t ip, charge;
    uint32_t pid, cpu, routine, block, size;
    int16_t node;
    uint8_t flags;
    bool doubtful, skidded, straddles;
};

/* When a thread was last sampled. */
struct thread {
    uint64_t tid, time;
};

/* What adding an access to the evidence works with. It may be done on a second thread. */
struct adder {
    _Alignas(64) struct mp_evidence *evidence;
    const struct mp_candidates *candidates;
    struct mp_line_sample last; /* on any candidate */
    uint32_t last_candidate;
};

struct collector {
    struct adder adder;
    _Alignas(64) struct mp_resolver *resolver;
    const struct mp_candidates *candidates;
    struct mp_sources *sources;
    struct mp_batch_queue queue;
    struct mp_table threads;
    uint64_t running_since; /* of the current sample's thread */
    uint64_t time;          /* of the current timer sample */
    uint32_t cpu;
    bool tied;
    uint64_t *filter; /* a bit is set for the hash of each line that is a candidate */
    size_t filter_mask;
};

static void meet(struct mp_access_sum *sum, const struct mp_access_sum *rival,
                 enum mp_closeness closeness, uint64_t line_size)
{
    bool here = mp_sum_covers(rival, sum, 0, true);
    sum->met[closeness]++;
    sum->met_here[closeness] += here;
    if (!here)
        mp_sum_note_rival(sum, rival->offset, line_size);
}

static void add_to_line(struct mp_evidence *evidence, struct mp_case *line,
                        struct mp_access_sum *sum, const struct line_access *access)
{
    struct mp_line_sample sample = access->sample;
    const uint64_t lag = sample.time - line->counter.time;
    const uint32_t last_cpu = line->counter.cpu, switches = line->counter.switches;
    sample.writes = mp_sum_writes(sum, evidence->line_size);
    if (mp_pair_counter_add(&line->counter, &sample)) {
        struct mp_access_sum *rival = mp_table_at(&evidence->sums, line->last_sum);
        enum mp_closeness closeness = lag <= MP_INSTANT ? MP_IN_INSTANT : MP_IN_MOMENT;
        meet(sum, rival, closeness, evidence->line_size);
        meet(rival, sum, closeness, evidence->line_size);
    }
    if (line->counter.switches > switches)
        line->distances[mp_topology_distance(&evidence->summary->recording->header->topology,
                                             last_cpu, access->cpu)]++;
    line->last_sum = (uint32_t)mp_table_index(&evidence->sums, sum);
}

static void add_coincidence(struct adder *adder, uint32_t candidate,
                            const struct mp_line_sample *sample)
{
    const struct mp_line_sample *last = &adder->last;
    if (adder->last_candidate && last->cpu != sample->cpu && last->tid != sample->tid &&
        sample->time - last->time <= sample->moment && sample->running_since <= last->time &&
        adder->evidence->coincidences.count < MAX_COINCIDENCES)
        mp_vec_push(&adder->evidence->coincidences,
                    {{adder->last_candidate - 1, candidate - 1}, {last->tid, sample->tid}});
    adder->last = *sample;
    adder->last_candidate = candidate;
}

/* Gives the sum that counts the access as a sample, if one does. */
static struct mp_access_sum *add_access(struct adder *adder, const struct line_access *access)
{
    struct mp_evidence *evidence = adder->evidence;
    const struct mp_source *source = &access->source;
    uint32_t candidate = mp_candidate_at(adder->candidates, access->data.location);
    if (!candidate)
        return NULL;
    struct mp_access_sum *sum =
        mp_evidence_sum(evidence, candidate, access->size, &access->data,
                        (struct mp_access_sum){
                            .tid = access->sample.tid,
                            .op = access->code->modifies ? MP_OP_MODIFY : mp_effective_op(source),
                            .locked = source->locked,
                            .block = access->block,
                            .ip = access->ip,
                            .code = access->code,
                            .pid = access->pid,
                            .routine = access->routine,
                            .straddles = access->straddles});
    /* A thread that spins would wait as long if the line were its own. */
    const uint64_t weight = access->code->spins && !source->transfer ? 0 : access->sample.weight;
    sum->comm = access->comm;
    sum->stall_weight += access->flags & MP_ACCESS_STALL ? weight : 0;
    if (access->doubtful) {
        sum->doubtful += weight;
        return NULL;
    }

    struct mp_case *line = &evidence->cases.at[candidate - 1];
    if (!(access->flags & MP_ACCESS_BORROWED))
        add_to_line(evidence, line, sum, access);
    if (!adder->candidates->transfer_weight)
        add_coincidence(adder, candidate, &access->sample);
    line->node = line->node < 0 ? access->node : line->node;
    line->remote_hitm += source->transfer == MP_TRANSFER_HITM && source->remote;
    line->peer += source->transfer == MP_TRANSFER_PEER;
    evidence->store_charges += access->charge;
    sum->samples++;
    sum->weight += weight;
    sum->skid += access->skidded ? weight : 0;
    sum->inferred += (access->flags & (MP_ACCESS_INFERRED | MP_ACCESS_BORROWED)) != 0;
    sum->hitm += source->transfer == MP_TRANSFER_HITM;
    sum->transfers += source->transfer != MP_TRANSFER_NONE;
    sum->transfer_weight += source->transfer ? weight : 0;
    return sum;
}

struct batch {
    struct adder *adder;
    const struct mp_candidates *candidates;
    const struct line_access *accesses;
};

static inline uint64_t line_hash(const struct mp_candidates *candidates, uint64_t location)
{
    return mp_hash(MP_KEY(location & -candidates->line_size), 1);
}

static inline void prefetch_slot(void *context, size_t index)
{
    const struct batch *batch = context;
    mp_table_prefetch_slot(&batch->candidates->lines,
                           line_hash(batch->candidates, batch->accesses[index].data.location));
}

static inline void prefetch_line(void *context, size_t index)
{
    const struct batch *batch = context;
    mp_table_prefetch_entry(&batch->candidates->lines,
                            line_hash(batch->candidates, batch->accesses[index].data.location));
}

static inline void prefetch_case(void *context, size_t index)
{
    const struct batch *batch = context;
    uint32_t candidate = mp_candidate_at(batch->candidates, batch->accesses[index].data.location);
    for (size_t byte = 0; candidate && byte < sizeof(struct mp_case); byte += 64)
        __builtin_prefetch((const char *)&batch->adder->evidence->cases.at[candidate - 1] + byte);
}

static inline void add_queued(void *context, size_t index)
{
    const struct batch *batch = context;
    add_access(batch->adder, &batch->accesses[index]);
}

static void add_batch(void *context, const void *accesses, size_t count)
{
    struct adder *adder = context;
    mp_prefetch_loop(&(struct batch){adder, adder->candidates, accesses}, count, prefetch_slot,
                     prefetch_line, prefetch_case, add_queued);
}

/* A hardware sample that is not exact may name another instruction than its access. */
static const struct mp_surroundings *code_of(struct mp_resolver *resolver,
                                             const struct mp_sample *sample, uint32_t site)
{
    static const struct mp_surroundings unknown;
    return resolver->recording->measure == MP_MEASURE_TIME ||
                   sample->misc & PERF_RECORD_MISC_EXACT_IP
               ? mp_site_surroundings(&resolver->sites, site)
               : &unknown;
}

static void take_access(struct collector *collector, const struct mp_step *step, uint64_t address)
{
    struct mp_resolver *resolver = collector->resolver;
    const struct mp_sample *sample = step->sample;
    size_t bit =
        line_hash(collector->candidates, mp_resolver_locate(resolver, step->space, address)) &
        collector->filter_mask;
    if (!(collector->filter[bit / 64] >> bit % 64 & 1))
        return;
    const struct mp_data_access data =
        mp_data_access_of(resolver, step->space, sample->ip, sample->extra.callers, address);
    const struct mp_surroundings *code = code_of(resolver, sample, data.site);
    const uint64_t charge = mp_store_charge(resolver->recording, step);
    const struct line_access access = {
        .sample = {sample->time, collector->running_since,
                   mp_moment_of(resolver->recording, sample), step->weight + charge, sample->tid,
                   mp_effective_cpu(sample), .tied = collector->tied},
        .data = data,
        .source = step->source,
        .code = code,
        .comm = step->comm,
        .ip = sample->ip,

        .charge = charge,
        .pid = sample->pid,
        .cpu = sample->cpu,
        .routine = sample->extra.routine,
        .block = sample->extra.block,
        .size = sample->extra.size ? (uint32_t)(sample->addr + sample->extra.size - address)
                                   : code->size,
        .node = (int16_t)mp_recording_data_node(resolver->recording, sample),
        .flags = sample->extra.flags,
        .doubtful = mp_is_doubtful(sample),
        .skidded = sample->extra.nearby.addr,
        .straddles = address != sample->addr};
    if (!collector->sources) {
        *(struct line_access *)mp_batch_queue_next(&collector->queue) = access;
        return;
    }
    /* Sources need the whole sample, which is gone by the time that a queued access is added. */
    struct mp_access_sum *sum = add_access(&collector->adder, &access);
    if (sum)
        mp_sources_add(collector->sources, sum, step, access.straddles);
}

static void take_timer_sample(struct collector *collector, const struct mp_step *step)
{
    struct mp_evidence *evidence = collector->adder.evidence;
    const struct mp_sample *sample = step->sample;
    /* A thread's timer runs only while it does, so samples one period apart show no break. */
    struct thread *thread = mp_table_get(&collector->threads, MP_KEY(sample->tid));
    bool unbroken =
        (double)(sample->time - thread->time) <= (double)sample->period * MP_TIMER_SLACK;
    collector->running_since = unbroken ? thread->time : sample->time;
    thread->time = sample->time;
    collector->tied = sample->cpu != collector->cpu && sample->time - collector->time <= MP_TIE;
    collector->time = sample->time;
    collector->cpu = sample->cpu;
    if (evidence->summary->totals.experiments)
        mp_trials_add_sample(&evidence->trials, step);

    uint32_t site = mp_site_find(&collector->resolver->sites, step->space, sample->ip);
    if (code_of(collector->resolver, sample, site)->spins) {
        struct mp_spin *spin = mp_table_get(&evidence->spins, MP_KEY(site));
        spin->samples++;
        spin->weight += step->weight;
    } else if (sample->extra.flags & MP_ACCESS_STALL) {
        struct mp_stall_group *group =
            mp_table_get(&evidence->stall_groups, MP_KEY(sample->extra.routine));
        group->weight += step->weight;
    }
}

static void take_sample(struct collector *collector, struct mp_step *step)
{
    const struct mp_sample *sample = step->sample;
    const uint64_t line_size = collector->candidates->line_size;
    if (collector->sources)
        mp_sources_count(collector->sources, sample);
    if (collector->resolver->recording->measure == MP_MEASURE_TIME)
        take_timer_sample(collector, step);
    if (!mp_adopt_nearby(step))
        return;
    take_access(collector, step, sample->addr);
    uint64_t room = line_size - (sample->addr & (line_size - 1));
    if (sample->extra.size > room)
        take_access(collector, step, sample->addr + room);
}

static void add_cases(struct collector *collector)
{
    const struct mp_candidates *candidates = collector->candidates;
    size_t bits = 1 << 16;
    while (bits < candidates->count * FILTER_BITS_PER_CANDIDATE)
        bits *= 2;
    collector->filter = mp_zalloc(bits / 64, sizeof(uint64_t));
    collector->filter_mask = bits - 1;
    struct mp_case *cases = mp_vec_extend(&collector->adder.evidence->cases, candidates->count);
    mp_table_each (const struct mp_line, line, &candidates->lines) {
        if (!line->candidate)
            continue;
        size_t bit = line_hash(candidates, line->location) & collector->filter_mask;
        collector->filter[bit / 64] |= UINT64_C(1) << bit % 64;
        cases[line->candidate - 1] = (struct mp_case){line->location, .node = -1};
    }
}

void mp_collect(struct mp_evidence *evidence, const struct mp_query *query,
                const struct mp_candidates *candidates, struct mp_sources *sources)
{
    struct collector collector = {{evidence, candidates},
                                  query->resolver,
                                  candidates,
                                  sources,
                                  {add_batch, &collector.adder, sizeof(struct line_access)},
                                  MP_TABLE(struct thread, 1)};
    add_cases(&collector);
    MP_AUTO(mp_pass_deinit) struct mp_pass pass;
    mp_pass_init(&pass, query, 0);
    for (struct mp_step *step; (step = mp_pass_next(&pass));) {
        if (step->sample) {
            take_sample(&collector, step);
        } else if (candidates->with_probes &&
                   (step->record.note == MP_NOTE_PROBE || step->record.note == MP_NOTE_SUSPECT)) {
            mp_batch_queue_finish(&collector.queue);
            mp_collect_note(evidence, candidates, &step->record);
        } else {
            mp_trials_add_note(&evidence->trials, query->resolver, &step->record);
        }
    }
    mp_batch_queue_finish(&collector.queue);
    mp_table_deinit(&collector.threads);
    free(collector.filter);
    mp_evidence_finish(evidence);
}

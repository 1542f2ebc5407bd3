/* The first pass: which lines deserve a closer look. */
#include "analysis/contention/evidence.h"
#include "base/batch_queue.h"
#include "mem/transfer_rate.h"

/* Of the lines on which no hand-over was seen, only the heaviest are examined. */
enum { MAX_QUIET_CANDIDATES = 50000, AHEAD = 16 };

struct sighting {
    uint64_t line, weight;
    uint32_t tid, cpu, flags, charge;
};

static void add_sighting(struct mp_table *lines, const struct sighting *seen)
{
    struct mp_line *line = mp_table_find_word(lines, seen->line);
    if (!line) {
        line = mp_table_insert(lines, &seen->line);
        line->tid = seen->tid;
        line->cpu = seen->cpu;
    }
    line->weight += seen->weight;
    line->flags |= seen->flags | (seen->tid != line->tid ? MP_LINE_THREADS : 0) |
                   (seen->cpu != line->cpu ? MP_LINE_CPUS : 0);
    line->charges += MP_MIN(seen->charge, ~line->charges);
    line->transfers += seen->flags & MP_LINE_TRANSFERRED && ~line->transfers;
}

/* With a million lines, each lookup misses the cache. Looking ahead lets those misses overlap. */
static void add_sightings(void *context, const void *batch, size_t count)
{
    struct mp_table lines =
        *(struct mp_table *)context; /* away from what the other thread writes */
    const struct sighting *seen = batch;
    for (size_t i = 0; i < count + 2 * AHEAD; i++) {
        if (i < count)
            mp_table_prefetch_slot(&lines, mp_hash(&seen[i].line, 1));
        if (i - AHEAD < count)
            mp_table_prefetch_entry(&lines, mp_hash(&seen[i - AHEAD].line, 1));
        if (i >= 2 * AHEAD)
            add_sighting(&lines, &seen[i - 2 * AHEAD]);
    }
    *(struct mp_table *)context = lines;
}

static inline void sight(const struct mp_profile *profile, struct mp_batch_queue *queue,
                         const struct mp_step *step, uint64_t location)
{
    uint32_t flags = (mp_effective_op(&step->source) & MP_OP_STORE ? MP_LINE_WRITTEN : 0) |
                     (step->source.transfer ? MP_LINE_TRANSFERRED : 0);
    *(struct sighting *)mp_batch_queue_next(queue) = (struct sighting){
        location & -profile->line_size, step->weight, step->sample->tid,
        mp_effective_cpu(step->sample), flags,        (uint32_t)mp_store_charge(profile, step)};
}

uint64_t mp_locate_in(struct mp_profile *profile, uint64_t pid, uint64_t tid, uint64_t address)
{
    return mp_profile_locate(
        profile, mp_machine_thread(&profile->machine, (uint32_t)pid, (uint32_t)tid)->space,
        address);
}

static void survey_probe(struct mp_profile *profile, struct mp_batch_queue *queue,
                         struct mp_cursor body)
{
    struct mp_probe probe;
    struct mp_transfer_rates rates;
    if (!mp_probe_parse(body, &probe))
        return;
    mp_probe_transfer_rates(&probe, &rates);
    if (!rates.positive)
        return;
    const struct mp_watch *watch = probe.watches;
    uint64_t location = mp_locate_in(profile, watch->pid, watch->tid, watch->addr);
    *(struct sighting *)mp_batch_queue_next(queue) = (struct sighting){
        location & -profile->line_size, .flags = MP_LINE_THREADS | MP_LINE_CPUS | MP_LINE_WRITTEN |
                                                 MP_LINE_TRANSFERRED | MP_LINE_PROBED};
}

/* A line costs at most what was sampled on it, unless probes charge it with stalls. */
static bool can_be_listed(const struct mp_evidence *evidence, const struct mp_line *line)
{
    const struct mp_profile *profile = evidence->profile;
    return !evidence->listed_only || !evidence->transfer_weight || line->flags & MP_LINE_PROBED ||
           !~line->charges || mp_can_fold(profile, line->location) ||
           mp_is_listed(profile, (double)(line->weight + line->charges), line->transfers,
                        (double)profile->totals.weight);
}

static void nominate(struct mp_evidence *evidence, struct mp_line *line)
{
    if (!can_be_listed(evidence, line)) {
        evidence->store_charges += line->charges;
        evidence->passed_over += line->transfers != 0;
        return;
    }
    mp_vec_push(&evidence->candidates, {.location = line->location, .node = -1});
    line->candidate = (uint32_t)evidence->candidates.count;
}

static bool is_shared(const struct mp_line *line)
{
    return !(~line->flags & (MP_LINE_THREADS | MP_LINE_WRITTEN));
}

static bool is_quiet(const struct mp_line *line)
{
    return is_shared(line) && (line->flags & (MP_LINE_CPUS | MP_LINE_TRANSFERRED)) == MP_LINE_CPUS;
}

/* Keeps the order of weights, and their leading five bits. */
static size_t weight_class(uint64_t weight)
{
    unsigned dropped = 59 - (unsigned)__builtin_clzll(weight | 16);
    return (size_t)dropped * 16 + (weight >> dropped);
}

static void choose_candidates(struct mp_evidence *evidence)
{
    size_t counts[64 * 16] = {0}, least = MP_COUNT(counts) - 1, room = MAX_QUIET_CANDIDATES;
    mp_table_each (struct mp_line, line, &evidence->lines) {
        evidence->shared_lines += is_shared(line);
        counts[weight_class(line->weight)] += is_quiet(line);
    }
    for (; least && counts[least] <= room; least--)
        room -= counts[least];
    mp_table_each (struct mp_line, line, &evidence->lines) {
        size_t class = weight_class(line->weight);
        bool heavy = is_quiet(line) && (class > least || (class == least && room));
        room -= heavy && class == least;
        if (heavy || line->flags & MP_LINE_TRANSFERRED)
            nominate(evidence, line);
    }
}

void mp_choose_candidates(struct mp_evidence *evidence)
{
    struct mp_profile *profile = evidence->profile;
    struct mp_batch_queue queue = {add_sightings, &evidence->lines, sizeof(struct sighting)};
    struct mp_step step;
    uint64_t transfers = 0; /* where the hardware reports them, no pattern needs to be inferred */
    for (mp_profile_begin(profile, &step); mp_profile_next(profile, &step);) {
        const struct mp_sample *sample = step.sample;
        if (!sample && step.record.note == MP_NOTE_PROBE && !evidence->without_probes)
            survey_probe(profile, &queue, step.record.body);
        if (!sample || !mp_adopt_nearby(&step) || mp_is_doubtful(sample))
            continue;
        uint64_t location = mp_profile_locate(profile, step.space, sample->addr);
        sight(profile, &queue, &step, location);
        uint64_t room = profile->line_size - (location & (profile->line_size - 1));
        if (sample->extra.size > room)
            sight(profile, &queue, &step,
                  mp_profile_locate(profile, step.space, sample->addr + room));
        transfers += step.source.transfer ? step.weight : 0;
        if (!transfers && !(sample->extra.flags & MP_ACCESS_FRAME))
            mp_stream_extend(&evidence->streams, &step, location);
    }
    mp_batch_queue_finish(&queue);
    evidence->transfer_weight = transfers;
    choose_candidates(evidence);
    if (transfers)
        mp_table_deinit(&evidence->streams);
}

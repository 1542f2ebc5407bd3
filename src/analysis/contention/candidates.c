/* The first pass: which lines deserve a closer look. */
#include "analysis/contention/evidence.h"
#include "base/batch_queue.h"
#include "base/prefetch.h"
#include "mem/transfer_rate.h"

/* Of the lines on which no hand-over was seen, only the heaviest are examined. */
enum { MAX_QUIET_CANDIDATES = 50000 };

struct line_access {
    uint64_t line, weight;
    uint32_t tid, cpu, flags, charge;
};

struct batch {
    struct mp_table lines; /* a copy, so that it shares no cache line with what the pass writes */
    const struct line_access *accesses;
};

static inline void prefetch_slot(void *context, size_t index)
{
    const struct batch *batch = context;
    mp_table_prefetch_slot(&batch->lines, mp_hash(&batch->accesses[index].line, 1));
}

static inline void prefetch_line(void *context, size_t index)
{
    const struct batch *batch = context;
    mp_table_prefetch_entry(&batch->lines, mp_hash(&batch->accesses[index].line, 1));
}

static inline void add_access(void *context, size_t index)
{
    struct batch *batch = context;
    struct mp_table *lines = &batch->lines;
    const struct line_access *access = &batch->accesses[index];
    struct mp_line *line = mp_table_find_word(lines, access->line);
    if (!line) {
        line = mp_table_insert(lines, &access->line);
        line->tid = access->tid;
        line->cpu = access->cpu;
    }
    line->weight += access->weight;
    line->flags |= access->flags | (access->tid != line->tid ? MP_LINE_THREADS : 0) |
                   (access->cpu != line->cpu ? MP_LINE_CPUS : 0);
    line->charges += MP_MIN(access->charge, ~line->charges);
    line->transfers += access->flags & MP_LINE_TRANSFERRED && ~line->transfers;
}

static void add_batch(void *lines, const void *accesses, size_t count)
{
    struct batch batch = {*(struct mp_table *)lines, accesses};
    mp_prefetch_loop(&batch, count, prefetch_slot, prefetch_line, NULL, add_access);
    *(struct mp_table *)lines = batch.lines;
}

static inline void queue_sample(const struct mp_evidence *evidence, struct mp_batch_queue *queue,
                                const struct mp_step *step, uint64_t location)
{
    uint32_t flags = (mp_effective_op(&step->source) & MP_OP_STORE ? MP_LINE_WRITTEN : 0) |
                     (step->source.transfer ? MP_LINE_TRANSFERRED : 0);
    *(struct line_access *)mp_batch_queue_next(queue) =
        (struct line_access){location & -evidence->line_size,
                             step->weight,
                             step->sample->tid,
                             mp_effective_cpu(step->sample),
                             flags,
                             (uint32_t)mp_store_charge(evidence->recording, step)};
}

static void queue_probe(const struct mp_evidence *evidence, struct mp_batch_queue *queue,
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
    uint64_t location = mp_locate_in(evidence->resolver, watch->pid, watch->tid, watch->addr);
    *(struct line_access *)mp_batch_queue_next(queue) = (struct line_access){
        location & -evidence->line_size, .flags = MP_LINE_THREADS | MP_LINE_CPUS | MP_LINE_WRITTEN |
                                                  MP_LINE_TRANSFERRED | MP_LINE_PROBED};
}

/* A line costs at most what was sampled on it, unless probes charge it with stalls. */
static bool can_be_listed(const struct mp_evidence *evidence, const struct mp_line *line)
{
    const struct mp_resolver *resolver = evidence->resolver;
    return !evidence->listed_only || !evidence->transfer_weight || line->flags & MP_LINE_PROBED ||
           !~line->charges || mp_can_fold(resolver, line->location) ||
           mp_is_listed(&evidence->summary.totals, (double)(line->weight + line->charges),
                        line->transfers, (double)evidence->summary.totals.weight);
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
    struct mp_resolver *resolver = evidence->resolver;
    struct mp_batch_queue queue = {add_batch, &evidence->lines, sizeof(struct line_access)};
    MP_AUTO(mp_pass_deinit) struct mp_pass pass;
    uint64_t transfers = 0; /* where the hardware reports them, no pattern needs to be inferred */
    mp_pass_init(&pass, evidence->query, MP_PASS_SUMMARY);
    for (struct mp_step *step; (step = mp_pass_next(&pass));) {
        const struct mp_sample *sample = step->sample;
        if (!sample && step->record.note == MP_NOTE_PROBE && !evidence->without_probes)
            queue_probe(evidence, &queue, step->record.body);
        if (!sample || !mp_adopt_nearby(step) || mp_is_doubtful(sample))
            continue;
        uint64_t location = mp_resolver_locate(resolver, step->space, sample->addr);
        queue_sample(evidence, &queue, step, location);
        uint64_t room = evidence->line_size - (location & (evidence->line_size - 1));
        if (sample->extra.size > room)
            queue_sample(evidence, &queue, step,
                         mp_resolver_locate(resolver, step->space, sample->addr + room));
        transfers += step->source.transfer ? step->weight : 0;
        if (!transfers && !(sample->extra.flags & MP_ACCESS_FRAME))
            mp_stream_extend(&evidence->streams, step, location);
    }
    mp_batch_queue_finish(&queue);
    evidence->summary = pass.summary;
    evidence->transfer_weight = transfers;
    choose_candidates(evidence);
    if (transfers)
        mp_table_deinit(&evidence->streams);
}

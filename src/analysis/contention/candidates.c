#include "analysis/contention/candidates.h"

#include "analysis/contention/access.h"
#include "base/batch_queue.h"
#include "base/prefetch.h"
#include "mem/transfer_rate.h"

/* Beside the lines that must be examined, this many of the heaviest others are. */
enum { MAX_OTHER_CANDIDATES = 50000 };

enum line_flags {
    THREADS = 1, /* several threads accessed it */
    CPUS = 2,
    WRITTEN = 4,
    TRANSFERRED = 8, /* the hardware or a probe saw a transfer */
    PROBED = 16,
};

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
    line->flags |= access->flags | (access->tid != line->tid ? THREADS : 0) |
                   (access->cpu != line->cpu ? CPUS : 0);
    line->charges += MP_MIN(access->charge, ~line->charges);
    line->transfers += access->flags & TRANSFERRED && ~line->transfers;
}

static void add_batch(void *lines, const void *accesses, size_t count)
{
    struct batch batch = {*(struct mp_table *)lines, accesses};
    mp_prefetch_loop(&batch, count, prefetch_slot, prefetch_line, NULL, add_access);
    *(struct mp_table *)lines = batch.lines;
}

struct thread {
    uint64_t tid, samples;
};

/* The samples at one instruction whose addresses were lost. */
struct lost_site {
    uint64_t ip, weight;
    uint32_t tid;
    bool threads, borrowed; /* a burst has shown where it goes */
};

struct chooser {
    struct mp_candidates *result;
    struct mp_resolver *resolver;
    struct mp_batch_queue queue;
    struct mp_table threads, lost_sites;
    struct thread *thread; /* that of the last sample */
    uint64_t time;
    uint32_t cpu;
};

static inline void queue_access(struct chooser *chooser, const struct mp_step *step,
                                uint64_t address)
{
    uint64_t location = mp_resolver_locate(chooser->resolver, step->space, address);
    uint32_t flags = (mp_effective_op(&step->source) & MP_OP_STORE ? WRITTEN : 0) |
                     (step->source.transfer ? TRANSFERRED : 0);
    *(struct line_access *)mp_batch_queue_next(&chooser->queue) = (struct line_access){
        .line = location & -chooser->result->line_size,
        .weight = step->weight,
        .tid = step->sample->tid,
        .cpu = mp_effective_cpu(step->sample),
        .flags = flags,
        .charge = (uint32_t)mp_store_charge(chooser->resolver->recording, step)};
}

/* Counts what tells whether a timer's samples could have shown contention at all. */
static void count_timer_sample(struct chooser *chooser, const struct mp_step *step)
{
    const struct mp_sample *sample = step->sample;
    chooser->result->concurrent_samples +=
        chooser->thread && chooser->thread->tid != sample->tid &&
        chooser->cpu != mp_effective_cpu(sample) &&
        sample->time - chooser->time <= mp_moment_of(chooser->resolver->recording, sample);
    chooser->thread = mp_table_get(&chooser->threads, MP_KEY(sample->tid));
    chooser->thread->samples++;
    chooser->time = sample->time;
    chooser->cpu = mp_effective_cpu(sample);
    if (sample->extra.resolution <= MP_NO_ACCESS)
        return;
    struct lost_site *site = mp_table_get(&chooser->lost_sites, &sample->ip);
    site->threads |= site->weight && site->tid != sample->tid;
    site->tid = sample->tid;
    site->weight += step->weight;
    site->borrowed |= sample->extra.flags & MP_ACCESS_BORROWED;
}

static void take_sample(struct chooser *chooser, struct mp_step *step)
{
    const struct mp_sample *sample = step->sample;
    const uint64_t line_size = chooser->result->line_size;
    if (chooser->resolver->recording->measure == MP_MEASURE_TIME)
        count_timer_sample(chooser, step);
    if (!mp_adopt_nearby(step) || mp_is_doubtful(sample))
        return;
    queue_access(chooser, step, sample->addr);
    uint64_t room = line_size - (sample->addr & (line_size - 1));
    if (sample->extra.size > room)
        queue_access(chooser, step, sample->addr + room);
    chooser->result->transfer_weight += step->source.transfer ? step->weight : 0;
}

static void take_probe(struct chooser *chooser, struct mp_cursor body)
{
    struct mp_probe probe;
    struct mp_transfer_rates rates;
    if (!mp_probe_parse(body, &probe))
        return;
    mp_probe_transfer_rates(&probe, &rates);
    if (!rates.positive)
        return;
    const struct mp_watch *watch = probe.watches;
    uint64_t location = mp_locate_in(chooser->resolver, watch->pid, watch->tid, watch->addr);
    *(struct line_access *)mp_batch_queue_next(&chooser->queue) =
        (struct line_access){location & -chooser->result->line_size,
                             .flags = THREADS | CPUS | WRITTEN | TRANSFERRED | PROBED};
}

static bool is_shared(const struct mp_line *line)
{
    return !(~line->flags & (THREADS | WRITTEN));
}

enum urgency { NEVER, IF_HEAVY, ALWAYS };

/*
 * Where the hardware reports transfers, only lines that show some sign matter. Elsewhere a line
 * with one sample may be part of a contended table or array, so any line may count.
 */
static enum urgency urgency_of(const struct chooser *chooser, const struct mp_line *line,
                               bool every_transfer)
{
    const struct mp_candidates *result = chooser->result;
    const struct mp_totals *totals = &result->summary.totals;
    if (line->flags & TRANSFERRED)
        return every_transfer || line->flags & PROBED || !~line->charges ||
                       mp_is_listed(totals, (double)(line->weight + line->charges), line->transfers,
                                    (double)totals->weight)
                   ? ALWAYS
                   : IF_HEAVY;
    if (result->transfer_weight)
        return is_shared(line) && line->flags & CPUS ? IF_HEAVY : NEVER;
    return totals->threads > 1 && !totals->on_one_cpu ? IF_HEAVY : NEVER;
}

/* Keeps the order of weights, and their leading five bits. */
static size_t weight_class(uint64_t weight)
{
    unsigned dropped = 59 - (unsigned)__builtin_clzll(weight | 16);
    return (size_t)dropped * 16 + (weight >> dropped);
}

static void choose(struct chooser *chooser, bool every_transfer)
{
    struct mp_candidates *result = chooser->result;
    size_t counts[64 * 16] = {0}, least = MP_COUNT(counts) - 1, room = MAX_OTHER_CANDIDATES;
    mp_table_each (struct mp_line, line, &result->lines) {
        result->shared_lines += is_shared(line);
        counts[weight_class(line->weight)] += urgency_of(chooser, line, every_transfer) == IF_HEAVY;
    }
    for (; least && counts[least] <= room; least--)
        room -= counts[least];
    mp_table_each (struct mp_line, line, &result->lines) {
        enum urgency urgency = urgency_of(chooser, line, every_transfer);
        size_t class = weight_class(line->weight);
        bool heavy = urgency == IF_HEAVY && (class > least || (class == least && room));
        room -= heavy && class == least;
        if (heavy || urgency == ALWAYS) {
            line->candidate = (uint32_t)++result->count;
        } else if (line->transfers) {
            result->store_charges += line->charges;
            result->passed_over++;
        }
    }
}

struct mp_candidates mp_choose_candidates(const struct mp_query *query, uint64_t line_size,
                                          bool every_transfer)
{
    struct mp_candidates result = {.line_size = line_size,
                                   .with_probes =
                                       line_size == query->resolver->recording->line_size,
                                   .lines = MP_TABLE(struct mp_line, 1)};
    struct chooser chooser = {&result,
                              query->resolver,
                              {add_batch, &result.lines, sizeof(struct line_access)},
                              MP_TABLE(struct thread, 1),
                              MP_TABLE(struct lost_site, 1)};
    MP_AUTO(mp_pass_deinit) struct mp_pass pass;
    mp_pass_init(&pass, query, MP_PASS_SUMMARY);
    for (struct mp_step *step; (step = mp_pass_next(&pass));) {
        if (step->sample)
            take_sample(&chooser, step);
        else if (step->record.note == MP_NOTE_PROBE && result.with_probes)
            take_probe(&chooser, step->record.body);
    }
    mp_batch_queue_finish(&chooser.queue);
    result.summary = pass.summary;
    choose(&chooser, every_transfer);

    uint64_t busiest = 0;
    mp_table_each (struct thread, thread, &chooser.threads) {
        result.other_samples += thread->samples;
        busiest = MP_MAX(busiest, thread->samples);
    }
    result.other_samples -= busiest;
    mp_table_each (struct lost_site, site, &chooser.lost_sites)
        if (site->threads && !site->borrowed)
            result.unresolved_weight = MP_MAX(result.unresolved_weight, site->weight);
    mp_table_deinit(&chooser.threads);
    mp_table_deinit(&chooser.lost_sites);
    return result;
}

void mp_candidates_deinit(struct mp_candidates *candidates)
{
    mp_table_deinit(&candidates->lines);
}

/* What a probe adds to the evidence on a candidate. Hits show who is there; they are never cost. */
#include "analysis/contention/evidence.h"
#include "mem/transfer_rate.h"
#include "profile/site.h"

/* A probe stands for the time since the last one, but no single probe decides the cost. */
#define SHORTEST_INTERVAL (10 * MP_MS)
#define LONGEST_INTERVAL (40 * MP_MS)

/* Threads that take short turns are caught changing over in a few probes. Contenders, in most. */
enum { POSITIVES_NEEDED = 4, LATEST_PROBES = 7 };

/* Each of two threads has half the hand-overs of a line that is just busy. */
static bool is_busy_elsewhere(const struct mp_transfer_rates *rates, uint64_t tid, uint64_t cpu)
{
    for (const struct mp_probed_thread *thread = rates->threads;
         thread < rates->threads + rates->count; thread++)
        if (thread->tid == tid)
            return thread->cpu != cpu && thread->accesses >= MP_BUSY_RATE / 2;
    return false;
}

/* Whether another core was busy on the line, was watched on this hit's word, and left its bytes
 * alone. */
static bool is_contrast(const struct mp_probe *probe, const struct mp_transfer_rates *rates,
                        const struct mp_hit *hit, uint64_t line_size)
{
    const struct mp_watch *own = &probe->watches[hit->watch];
    uint64_t start = hit->addr - (own->addr & -line_size);
    bool watched = false;
    for (const struct mp_watch *watch = probe->watches; watch < probe->watches + probe->watch_count;
         watch++)
        watched |= watch->tid != own->tid && (watch->addr ^ own->addr) % line_size == 0 &&
                   !(watch->writes_only && hit->op & MP_OP_STORE) &&
                   is_busy_elsewhere(rates, watch->tid, hit->cpu);
    for (const struct mp_hit *other = probe->hits; other < probe->hits + probe->hit_count;
         other++) {
        const struct mp_watch *watch = &probe->watches[other->watch];
        int64_t distance = (int64_t)(other->addr - (watch->addr & -line_size) - start);
        if (watch->tid != own->tid && (hit->op | other->op) & MP_OP_STORE &&
            distance < (int64_t)hit->size && -distance < (int64_t)(other->size ? other->size : 8))
            return false;
    }
    return watched;
}

static bool is_first_of_its_watch(const struct mp_probe *probe, const struct mp_hit *hit)
{
    for (const struct mp_hit *earlier = probe->hits; earlier < hit; earlier++)
        if (earlier->watch == hit->watch)
            return false;
    return true;
}

static void add_hit(struct mp_evidence *evidence, uint32_t candidate, const struct mp_probe *probe,
                    const struct mp_transfer_rates *rates, const struct mp_hit *hit)
{
    struct mp_resolver *resolver = evidence->resolver;
    const struct mp_watch *watch = &probe->watches[hit->watch];
    const struct mp_thread thread =
        *mp_machine_thread(&resolver->machine, (uint32_t)watch->pid, (uint32_t)watch->tid);
    uint64_t line = watch->addr & -evidence->line_size, address = MP_MAX(hit->addr, line);
    if (!hit->op || hit->addr + hit->size <= address || !hit->size ||
        address - line >= evidence->line_size)
        return;
    struct mp_data_access access =
        mp_data_access_of(resolver, thread.space, hit->ip, hit->callers, address);
    struct mp_use *use =
        mp_evidence_use(evidence, candidate, hit->addr + hit->size - address, &access,
                        (struct mp_use){.tid = (uint32_t)watch->tid,
                                        .op = (uint16_t)hit->op,
                                        .locked = hit->locked != 0,
                                        .block = (uint32_t)hit->block,
                                        .ip = hit->ip,
                                        .pid = (uint32_t)watch->pid,
                                        .routine = (uint32_t)hit->routine,
                                        .comm = thread.comm});
    use->hits++;
    use->contrasts +=
        is_first_of_its_watch(probe, hit) && is_contrast(probe, rates, hit, evidence->line_size);
    if (hit->op & MP_OP_STORE)
        mp_table_get(&evidence->links, MP_KEY((uint64_t)candidate << 32 | use->tid, use->routine));
}

void mp_collect_probe(struct mp_evidence *evidence, const struct mp_probe *probe, uint64_t time)
{
    const struct mp_watch *watch = probe->watches;
    uint32_t index = mp_candidate_at(
        evidence, mp_locate_in(evidence->resolver, watch->pid, watch->tid, watch->addr));
    if (!index)
        return;
    struct mp_candidate *candidate = &evidence->candidates.at[index - 1];
    struct mp_transfer_rates rates;
    mp_probe_transfer_rates(probe, &rates);
    candidate->probes++;
    if (!rates.active)
        return;
    bool positive = rates.positive, conclusive = rates.conclusive;
    bool contested = candidate->timeline.previous.samples &&
                     time - candidate->timeline.foreign_at <= 2 * MP_NEAR_TIME;

    if (!conclusive)
        return;
    candidate->latest = (uint8_t)((candidate->latest << 1 | positive) & ((1 << LATEST_PROBES) - 1));
    candidate->confirmed |= __builtin_popcount(candidate->latest) >= POSITIVES_NEEDED;
    for (size_t i = 1; positive && i < rates.count; i++)
        if (rates.threads[i].cpu != rates.threads[0].cpu)
            candidate->distances[mp_topology_distance(&evidence->recording->header->topology,
                                                      (uint32_t)rates.threads[0].cpu,
                                                      (uint32_t)rates.threads[i].cpu)]++;
    candidate->positive += positive;
    candidate->contested += contested;
    candidate->contested_positive += contested && positive;
    uint64_t interval =
        candidate->probed_at ? MP_MIN(time - candidate->probed_at, LONGEST_INTERVAL) : 0;
    candidate->probed_at = time;
    mp_vec_push(&evidence->looks,
                {index, rates.fetches, (double)MP_MAX(interval, SHORTEST_INTERVAL) / 1e9});
    for (size_t i = 0; positive && i < probe->hit_count; i++)
        add_hit(evidence, index, probe, &rates, &probe->hits[i]);
}

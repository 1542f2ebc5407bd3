#include "analysis/contention/collect_probes.h"

#include "analysis/contention/access.h"
#include "mem/transfer_rate.h"

/* The hits of one watchpoint. */
struct series {
    uint64_t first, last; /* their times */
    unsigned hits;
    bool busy;
};

struct examined_probe {
    struct mp_probe probe;
    struct mp_transfer_rates rates;
    struct series series[MP_MAX_WATCHES];
    uint32_t sums[MP_MAX_HITS]; /* for each hit, an index plus one; 0 if it could not be decoded */
};

/* Whether a thread was hit in this probe, and on another CPU. */
static bool is_rival(const struct mp_transfer_rates *rates, uint64_t tid,
                     const struct mp_watch *own, uint64_t cpu)
{
    for (size_t i = 0; i < rates->count && tid != own->tid; i++)
        if (rates->threads[i].tid == tid)
            return rates->threads[i].cpu != cpu;
    return false;
}

/*
 * Data can change owner even within a probe. Two series were at one moment if they overlap, or if
 * both began at once and went fast, and the earlier thread was not seen to move on meanwhile.
 */
static bool are_simultaneous(const struct examined_probe *examined, size_t one, size_t other)
{
    const struct series *series = examined->series;
    const size_t earlier = series[one].first <= series[other].first ? one : other;
    const struct series *a = &series[earlier], *b = &series[one + other - earlier];
    const struct mp_watch *watches = examined->probe.watches;
    bool moved_on = false;
    for (size_t i = 0; i < examined->probe.watch_count; i++)
        moved_on |= watches[i].tid == watches[earlier].tid && series[i].first > a->last &&
                    series[i].first < b->last;
    return b->first <= a->last || (a->busy && b->busy && !moved_on);
}

/* Counts one meeting for a hit's sum, if a rival's watchpoint could have seen it on those bytes. */
static void meet_rivals(struct mp_evidence *evidence, const struct examined_probe *examined,
                        size_t index)
{
    const struct mp_probe *probe = &examined->probe;
    const struct mp_hit *hit = &probe->hits[index];
    const struct mp_watch *own = &probe->watches[hit->watch];
    struct mp_access_sum *sum = mp_table_at(&evidence->sums, examined->sums[index] - 1);
    bool watched = false, here = false, here_later = false;
    mp_array_each (watch, probe->watches, probe->watch_count)
        watched |= (watch->addr ^ own->addr) % evidence->line_size == 0 &&
                   !(watch->writes_only && hit->op & MP_OP_STORE) &&
                   is_rival(&examined->rates, watch->tid, own, hit->cpu);
    for (size_t i = 0; i < probe->hit_count; i++) {
        const struct mp_hit *other = &probe->hits[i];
        const struct mp_watch *watch = &probe->watches[other->watch];
        if (!is_rival(&examined->rates, watch->tid, own, hit->cpu))
            continue;
        const struct mp_access_sum *rival =
            examined->sums[i] ? mp_table_at(&evidence->sums, examined->sums[i] - 1) : NULL;
        if (!rival) {
            here_later |= (watch->addr ^ own->addr) % evidence->line_size == 0;
        } else if (!mp_sum_covers(rival, sum, 0, true)) {
            mp_sum_note_rival(sum, rival->offset, evidence->line_size);
        } else {
            here_later = true;
            here |= are_simultaneous(examined, hit->watch, other->watch);
        }
    }
    if (here || (watched && !here_later && examined->series[hit->watch].hits >= MP_PROBE_WORTH)) {
        sum->met[MP_IN_PROBE]++;
        sum->met_here[MP_IN_PROBE] += here;
    }
}

/* Gives its sum's index plus one, or 0 if its bytes are unknown. */
static uint32_t add_hit(struct mp_evidence *evidence, uint32_t candidate,
                        const struct mp_watch *watch, const struct mp_hit *hit)
{
    struct mp_resolver *resolver = evidence->resolver;
    const struct mp_thread thread =
        *mp_machine_thread(&resolver->machine, (uint32_t)watch->pid, (uint32_t)watch->tid);
    uint64_t line = watch->addr & -evidence->line_size, address = MP_MAX(hit->addr, line);
    if (!hit->op || hit->addr + hit->size <= address || !hit->size ||
        address - line >= evidence->line_size)
        return 0;
    struct mp_data_access access =
        mp_data_access_of(resolver, thread.space, hit->ip, hit->callers, address);
    struct mp_access_sum *sum = mp_evidence_sum(
        evidence, candidate, hit->addr + hit->size - address, &access,
        (struct mp_access_sum){.tid = (uint32_t)watch->tid,
                               .op = (uint16_t)hit->op,
                               .locked = hit->locked != 0,
                               .block = (uint32_t)hit->block,
                               .ip = hit->ip,
                               .code = mp_site_surroundings(&resolver->sites, access.site),
                               .pid = (uint32_t)watch->pid,
                               .routine = (uint32_t)hit->routine,
                               .comm = thread.comm,
                               .straddles = address != hit->addr});
    sum->hits++;
    if (hit->op & MP_OP_STORE)
        mp_table_get(&evidence->stall_links, MP_KEY(candidate, sum->routine));
    return (uint32_t)mp_table_index(&evidence->sums, sum) + 1;
}

static void add_hits(struct mp_evidence *evidence, uint32_t candidate,
                     struct examined_probe *examined)
{
    const struct mp_probe *probe = &examined->probe;
    memset(examined->series, 0, sizeof(examined->series));
    for (size_t i = 0; i < probe->hit_count; i++) {
        const struct mp_hit *hit = &probe->hits[i];
        const struct mp_watch *watch = &probe->watches[hit->watch];
        struct series *series = &examined->series[hit->watch];
        series->first = series->hits++ ? series->first : hit->time;
        series->last = hit->time;
        series->busy = series->hits >= MP_PROBE_WORTH && (double)watch->gap * MP_BUSY_RATE <= 1e9;
        examined->sums[i] = add_hit(evidence, candidate, watch, hit);
    }
    for (size_t i = 0; i < probe->hit_count; i++) {
        bool first = examined->sums[i];
        for (size_t k = 0; k < i && first; k++)
            first = examined->sums[k] != examined->sums[i];
        if (first)
            meet_rivals(evidence, examined, i);
    }
}

static void add_probe(struct mp_evidence *evidence, uint32_t candidate,
                      struct examined_probe *examined, uint64_t time)
{
    struct mp_case *line = &evidence->cases.at[candidate - 1];
    const struct mp_transfer_rates *rates = &examined->rates;
    mp_probe_transfer_rates(&examined->probe, &examined->rates);
    line->probes++;
    if (!rates->conclusive)
        return;
    if (rates->active || rates->interleaved)
        mp_vec_push(&evidence->results,
                    {candidate, rates->positive, rates->interleaved, time, rates->fetches});
    if (rates->fetches <= 0)
        return;
    for (size_t i = 1; i < rates->count; i++)
        if (rates->threads[i].cpu != rates->threads[0].cpu)
            line->distances[mp_topology_distance(&evidence->summary->recording->header->topology,
                                                 (uint32_t)rates->threads[0].cpu,
                                                 (uint32_t)rates->threads[i].cpu)]++;
    add_hits(evidence, candidate, examined);
}

void mp_collect_note(struct mp_evidence *evidence, const struct mp_candidates *candidates,
                     const struct mp_record *note)
{
    struct mp_cursor body = note->body;
    if (note->note == MP_NOTE_SUSPECT) {
        struct mp_suspect suspect;
        mp_note_take_words(&body, &suspect, sizeof(suspect));
        uint64_t candidate = mp_candidate_at(
            candidates, mp_locate_in(evidence->resolver, suspect.pid, suspect.tid, suspect.addr));
        if (candidate)
            mp_table_get(&evidence->stall_links, MP_KEY(candidate, (uint32_t)suspect.routine));
        return;
    }
    struct examined_probe examined;
    if (!mp_probe_parse(body, &examined.probe))
        return;
    const struct mp_watch *watch = examined.probe.watches;
    uint32_t candidate = mp_candidate_at(
        candidates, mp_locate_in(evidence->resolver, watch->pid, watch->tid, watch->addr));
    if (candidate)
        add_probe(evidence, candidate, &examined, note->time);
}

#include "mem/transfer_rate.h"

#include "base/memory.h"

static struct mp_probed_thread *thread_of(struct mp_transfer_rates *out,
                                          const struct mp_watch *watch, uint64_t cpu)
{
    for (size_t i = 0; i < out->count; i++)
        if (out->threads[i].tid == watch->tid)
            return &out->threads[i];
    out->threads[out->count] = (struct mp_probed_thread){watch->tid, cpu, .first = UINT64_MAX};
    return &out->threads[out->count++];
}

/* Whether the line went from core to core several times, which turns do not make it do. */
static bool hits_interleave(const struct mp_probe *probe)
{
    const struct mp_hit *end = probe->hits + probe->hit_count;
    unsigned moves = 0;
    for (const struct mp_hit *hit = probe->hits; hit < end; hit++) {
        const struct mp_hit *next = NULL;
        for (const struct mp_hit *other = probe->hits; other < end; other++)
            if (other->time > hit->time && (!next || other->time < next->time))
                next = other;
        moves += next && next->cpu != hit->cpu && (next->op | hit->op) & MP_OP_STORE &&
                 (double)(next->time - hit->time) * MP_BUSY_RATE <= 1e9;
    }
    return moves >= MP_WITNESSES;
}

void mp_probe_transfer_rates(const struct mp_probe *probe, struct mp_transfer_rates *out)
{
    unsigned hits[MP_MAX_WATCHES] = {0};
    out->count = 0;
    out->fetches = 0;
    out->active = false;
    out->conclusive = true;
    for (size_t i = 0; i < probe->hit_count; i++)
        hits[probe->hits[i].watch]++;
    for (const struct mp_hit *hit = probe->hits; hit < probe->hits + probe->hit_count; hit++) {
        const struct mp_watch *watch = &probe->watches[hit->watch];
        /* A single hit gives no rate: however soon it came, it may be the only one in a second. */
        double rate = hits[hit->watch] < 2
                          ? 0
                          : 1e9 / ((double)MP_MAX(watch->gap, MP_SHORTEST_GAP) * hits[hit->watch]);
        struct mp_probed_thread *thread = thread_of(out, watch, hit->cpu);
        thread->first = MP_MIN(thread->first, hit->time);
        thread->last = MP_MAX(thread->last, hit->time);
        thread->accesses += rate;
        thread->writes += hit->op & MP_OP_STORE ? rate : 0;
        out->active |= thread->accesses >= MP_BUSY_RATE;
    }
    for (struct mp_probed_thread *thread = out->threads; thread < out->threads + out->count;
         thread++) {
        double accesses = 0, writes = 0;
        for (const struct mp_probed_thread *other = out->threads; other < out->threads + out->count;
             other++) {
            uint64_t from = MP_MAX(thread->first, other->first),
                     to = MP_MIN(thread->last, other->last);
            /* Hits further apart fell in turns, as when a hypervisor runs one CPU at a time. */
            bool together = from <= to || from - to <= MP_MOMENT;
            out->conclusive &= together;
            accesses += together && other->cpu != thread->cpu ? other->accesses : 0;
            writes += together && other->cpu != thread->cpu ? other->writes : 0;
        }
        /*
         * A thread must fetch the line after each write by another core, and must regain ownership
         * to write after each read by one. It cannot fetch more often than it accesses.
         */
        thread->fetches =
            MP_MIN(thread->accesses, writes + MP_MIN(thread->writes, accesses - writes));
        out->fetches += thread->fetches;
    }
    out->interleaved = hits_interleave(probe);
    out->positive = out->fetches >= MP_BUSY_RATE;
    out->conclusive |= out->positive || out->interleaved;
    for (size_t i = 0; i < probe->watch_count && !out->positive && !out->interleaved; i++)
        out->conclusive &= !probe->watches[i].starved;
}

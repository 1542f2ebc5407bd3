#include "record/probe/line_history.h"

#include "base/clock.h"
#include "base/memory.h"
#include "mem/transfer_rate.h"
#include "record/probe/worth.h"

/* Two threads contest a line if they are sampled on it this close together. */
#define CONTEST_WINDOW (6 * MP_MS)

/* How much longer than other probed lines a contended one is remembered. */
#define CONTENDED_MEMORY (3600 * MP_SECOND)

/* How many probes a new line gets without a pause, and how many settle a suspicion. */
enum { FIRST_PROBES = 4, CONFIRMING_PROBES = 8 };
/* A line is worth probes outside the budget from this many samples on. */
enum { SUSPICIOUS_HEAT = 6 };
/* With three words in each, this many probes watch all of a line for a writer. */
enum { SEARCHING_PROBES = 3 };

/* When the list is full, a new thread replaces the one that was seen longest ago. */
static struct mp_line_thread *add_access(struct mp_line_history *line, uint64_t life, uint64_t time,
                                         uint64_t base, uint8_t word, bool writes)
{
    struct mp_line_thread *thread = NULL, *oldest = line->threads;
    for (struct mp_line_thread *each = oldest; each < line->threads + line->thread_count; each++) {
        thread = each->life == life ? each : thread;
        oldest = each->seen_at < oldest->seen_at ? each : oldest;
    }
    if (!thread) {
        bool has_room = line->thread_count < MP_LINE_THREADS;
        thread = has_room ? &line->threads[line->thread_count++] : oldest;
        *thread = (struct mp_line_thread){life, .words = {word}, .word_count = 1};
        if (has_room)
            line->staleness = 0;
    } else if (thread->words[0] != word) {
        thread->words[1] = thread->words[0];
        thread->words[0] = word;
        thread->word_count = 2;
    }
    thread->seen_at = time;
    thread->base = base;
    thread->writes |= writes;
    line->written |= writes;
    line->written_word = writes ? word : line->written_word;
    return thread;
}

void mp_line_add_sample(struct mp_line_history *line, uint64_t life, uint64_t time, uint64_t base,
                        uint8_t word, bool writes, double heat)
{
    const struct mp_line_thread *previous = &line->threads[line->latest];
    if (line->thread_count && previous->life != life && time - previous->seen_at < CONTEST_WINDOW) {
        line->used_together = true;
        line->contested_at = writes || previous->writes ? time : line->contested_at;
    }
    line->latest = (size_t)(add_access(line, life, time, base, word, writes) - line->threads);
    line->heat += heat;
}

static bool is_contested(const struct mp_line_history *line, uint64_t now)
{
    return line->contested_at && line->contested_at + CONTEST_WINDOW > now;
}

bool mp_line_may_hide_writer(const struct mp_line_history *line)
{
    return line->used_together && !line->written && line->heat >= SUSPICIOUS_HEAT &&
           line->searches < SEARCHING_PROBES;
}

static uint64_t life_of(const struct mp_probe_request *request, const struct mp_watch *watch)
{
    size_t i = 0;
    while (i + 1 < request->thread_count && request->threads[i].tid != watch->tid)
        i++;
    return request->threads[i].life;
}

void mp_line_add_probe(struct mp_line_history *line, const struct mp_probe_request *request,
                       const struct mp_probe *probe, uint64_t line_size)
{
    line->probes++;
    line->searches += mp_line_may_hide_writer(line);
    if (!probe->watch_count) {
        line->staleness++;
        return;
    }
    struct mp_transfer_rates rates;
    mp_probe_transfer_rates(probe, &rates);
    line->positive_probes += rates.positive;
    line->accused &= !rates.conclusive;
    line->staleness += rates.conclusive || line->probes % 2; /* an inconclusive one counts half */
    line->contested_probes += is_contested(line, request->time) && rates.conclusive;
    /* A line that nobody accesses for a whole probe cannot be moving between cores often. */
    if (!probe->hit_count && !line->positive_probes)
        line->staleness += FIRST_PROBES / 2;
    for (const struct mp_hit *hit = probe->hits; hit < probe->hits + probe->hit_count; hit++) {
        const struct mp_watch *watch = &probe->watches[hit->watch];
        add_access(line, life_of(request, watch), hit->time, watch->addr & -line_size,
                   (uint8_t)(watch->addr % line_size / 8), hit->op & MP_OP_STORE);
    }
}

bool mp_line_needs_confirming(const struct mp_line_history *line, uint64_t now)
{
    if (is_contested(line, now) && line->heat >= SUSPICIOUS_HEAT &&
        line->contested_probes < CONFIRMING_PROBES && line->probes < 3 * CONFIRMING_PROBES)
        return true;
    return line->accused || (line->positive_probes && line->positive_probes < CONFIRMING_PROBES &&
                             line->staleness < 2 * CONFIRMING_PROBES);
}

/*
 * A line gets its first few probes at once. After that the pause doubles with each probe, up to a
 * limit, until a new thread uses the line. Among the lines that are due, the hot, the shared and
 * the little probed come first.
 */
double mp_line_urgency(const struct mp_line_history *line, uint64_t now)
{
    bool confirming = mp_line_needs_confirming(line, now) || mp_line_may_hide_writer(line);
    if (!confirming && line->staleness >= FIRST_PROBES) {
        uint32_t doublings = MP_MIN(line->staleness - FIRST_PROBES + 1, 8);
        uint64_t longest_pause = (line->positive_probes ? 100 : 400) * MP_MS;
        if (now - line->probed_at < MP_MIN(8 * MP_MS << doublings, longest_pause))
            return 0;
    }
    double tried = confirming ? line->probes / 4.0 : MP_MIN(line->staleness, 12);
    return line->heat * (line->thread_count > 1 ? 4 : 1) / ((1 + tried) * (1 + tried));
}

uint64_t mp_line_worth(const struct mp_line_history *line)
{
    return mp_worth(line->threads[line->latest].seen_at, (uint64_t)line->heat + line->used_together,
                    line->probes || line->accused) +
           (line->positive_probes ? CONTENDED_MEMORY : 0);
}

const struct mp_line_thread *mp_line_find_thread(const struct mp_line_history *line, uint64_t life)
{
    for (size_t i = 0; i < line->thread_count; i++)
        if (line->threads[i].life == life)
            return &line->threads[i];
    return NULL;
}

const struct mp_line_thread *mp_line_rival(const struct mp_line_history *line,
                                           const struct mp_line_thread *own)
{
    const struct mp_line_thread *latest = &line->threads[line->latest], *other = NULL;
    for (size_t i = 0; i < line->thread_count; i++)
        if (i != line->latest && (!other || line->threads[i].seen_at > other->seen_at))
            other = &line->threads[i];
    return own == latest && other ? other : latest;
}

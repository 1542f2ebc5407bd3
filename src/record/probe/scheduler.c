#include "record/probe/scheduler.h"

#include "base/clock.h"
#include "mem/transfer_rate.h"

/* Probing may take this part of the wall time, beyond an allowance that serves short runs. */
#define BUDGET_SHARE 0.001
#define ALLOWANCE ((int64_t)(4 * MP_MS))
#define CONTEST (6 * MP_MS) /* two threads sampled on a line this close together */
#define RECENT (100 * MP_MS)

enum { SWEEP_PROBES = 4, CONFIRMING_PROBES = 8, FREE_PROBES = 36 };
enum { MAX_USERS = 8, MAX_LINES = 8192, MAX_GROUPS = 8192 };

struct user {
    uint32_t pid, tid;
    uint64_t seen_at;
    uint8_t words[2]; /* the latest first */
    uint8_t word_count;
    bool writes;
};

struct line {
    uint64_t location;
    double heat; /* samples */
    uint64_t round, probed_at, contested_at;
    uint32_t contested_probes, probes, positives, since_news, sweep;
    size_t user_count, anchor;
    struct user users[MAX_USERS];
};

struct thread {
    uint64_t tid, seen_at;
    uint32_t pid;
};

/* The stalled samples of one thread in one routine, and the stores that may be behind them. */
struct group {
    uint64_t key;
    uint64_t samples;
    size_t count;
    uint64_t suspects[MP_MAX_FORESEEN];
};

void mp_probe_scheduler_init(struct mp_probe_scheduler *scheduler, struct mp_blocks *blocks,
                             uint32_t line_size)
{
    *scheduler = (struct mp_probe_scheduler){.machine = blocks->inspector->machine,
                                             .prober.blocks = blocks,
                                             .line_size = line_size,
                                             .lines = MP_TABLE(struct line, 1),
                                             .threads = MP_TABLE(struct thread, 1),
                                             .groups = MP_TABLE(struct group, 1),
                                             .round = 1,
                                             .free_probes = FREE_PROBES,
                                             .budget = ALLOWANCE};
}

void mp_probe_scheduler_deinit(struct mp_probe_scheduler *scheduler)
{
    mp_prober_deinit(&scheduler->prober);
    mp_table_deinit(&scheduler->lines);
    mp_table_deinit(&scheduler->threads);
    mp_table_deinit(&scheduler->groups);
    mp_vec_deinit(&scheduler->recent);
}

static struct user *add_use(struct line *line, uint32_t pid, uint32_t tid, uint64_t time,
                            uint8_t word, bool writes)
{
    struct user *user = NULL, *oldest = line->users;
    for (struct user *each = line->users; each < line->users + line->user_count; each++) {
        user = each->tid == tid ? each : user;
        oldest = each->seen_at < oldest->seen_at ? each : oldest;
    }
    if (!user) {
        bool room = line->user_count < MAX_USERS;
        user = room ? &line->users[line->user_count++] : oldest;
        *user = (struct user){pid, tid, .words = {word}, .word_count = 1};
        if (room)
            line->since_news = 0;
    } else if (user->words[0] != word) {
        user->words[1] = user->words[0];
        user->words[0] = word;
        user->word_count = 2;
    }
    user->seen_at = time;
    user->writes |= writes;
    return user;
}

static void touch(struct mp_probe_scheduler *scheduler, const struct mp_sample *sample,
                  uint64_t address, bool writes, double heat)
{
    struct mp_space *space = mp_machine_thread(scheduler->machine, sample->pid, sample->tid)->space;
    struct mp_map *map = mp_machine_map(scheduler->machine, space, address);
    if (address >> 63)
        return;
    uint64_t location = mp_machine_locate(scheduler->machine, space, map, address);
    struct line *line = mp_table_get(&scheduler->lines, MP_KEY(location & -scheduler->line_size));
    uint8_t word = (uint8_t)((location & (scheduler->line_size - 1)) / 8);
    const struct user *last = &line->users[line->anchor];
    if (line->user_count && last->tid != sample->tid && (writes || last->writes) &&
        sample->time - last->seen_at < CONTEST)
        line->contested_at = sample->time;
    line->anchor =
        (size_t)(add_use(line, sample->pid, sample->tid, sample->time, word, writes) - line->users);
    line->heat += heat;
    if (line->round != scheduler->round)
        mp_vec_push(&scheduler->recent, (uint32_t)mp_table_index(&scheduler->lines, line));
    line->round = scheduler->round;
}

static void add_suspect(struct group *group, const struct mp_sample *sample, uint64_t ip,
                        uint64_t address, mp_bytes *out)
{
    for (size_t i = 0; i < MP_MIN(group->count, MP_MAX_FORESEEN); i++)
        if (group->suspects[i] == address)
            return;
    group->suspects[group->count++ % MP_MAX_FORESEEN] = address;
    struct mp_suspect note = {sample->pid, sample->tid, sample->extra.routine, ip, address};
    mp_note_write(out, MP_NOTE_SUSPECT, sample->time, &note, sizeof(note));
}

/* Looking ahead costs several samples' worth of time, so each group does it ever more rarely. */
static bool should_look_ahead(struct mp_probe_scheduler *scheduler, const struct group *group)
{
    uint64_t count = group->samples;
    bool due = count == 3 || count == 12 || count == 48 || count % 192 == 0;
    return due && scheduler->look_aheads < 16 + scheduler->samples / 64 && ++scheduler->look_aheads;
}

static void pursue_stall(struct mp_probe_scheduler *scheduler, const struct mp_sample *sample,
                         struct mp_view *view, mp_bytes *out)
{
    struct group *group = mp_table_get(&scheduler->groups,
                                       MP_KEY((uint64_t)sample->tid << 32 | sample->extra.routine));
    group->samples++;
    struct mp_foreseen foreseen = {0};
    if (should_look_ahead(scheduler, group))
        mp_view_look_ahead(view, &foreseen);
    for (size_t i = 0; i < foreseen.count; i++)
        add_suspect(group, sample, foreseen.at[i].ip, foreseen.at[i].address, out);
    /* Each sample heats one suspect in turn. */
    if (group->count) {
        uint64_t address = group->suspects[group->samples % MP_MIN(group->count, MP_MAX_FORESEEN)];
        if ((address ^ sample->addr) >= scheduler->line_size)
            touch(scheduler, sample, address, true, 1);
    }
}

void mp_probe_scheduler_sample(struct mp_probe_scheduler *scheduler, const struct mp_sample *sample,
                               struct mp_view *view, mp_bytes *out)
{
    struct thread *thread = mp_table_get(&scheduler->threads, MP_KEY(sample->tid));
    thread->pid = sample->pid;
    thread->seen_at = sample->time;
    scheduler->samples++;
    if (sample->addr) {
        bool writes = mp_source_classify(sample->data_src).op & MP_OP_STORE;
        double heat = sample->extra.flags & MP_ACCESS_FRAME ? 0.05 : 1;
        uint64_t last = sample->addr + MP_MAX(sample->extra.size, 1) - 1;
        touch(scheduler, sample, sample->addr, writes, heat);
        if ((last ^ sample->addr) >= scheduler->line_size)
            touch(scheduler, sample, last & -scheduler->line_size, writes, heat);
    }
    if (sample->extra.nearby.addr)
        touch(scheduler, sample, sample->extra.nearby.addr, sample->extra.nearby.op & MP_OP_STORE,
              1);
    if (view && view->has_routine && sample->extra.flags & MP_ACCESS_STALL &&
        scheduler->threads.count > 1)
        pursue_stall(scheduler, sample, view, out);
}

void mp_probe_scheduler_forget_thread(struct mp_probe_scheduler *scheduler, uint32_t tid)
{
    struct thread *thread = mp_table_find(&scheduler->threads, MP_KEY(tid));
    if (thread)
        thread->seen_at = 0;
    mp_prober_release(&scheduler->prober, tid);
}

static bool is_contested(const struct line *line, uint64_t now)
{
    return line->contested_at && line->contested_at + CONTEST > now;
}

/* Probes have found something, or must settle what the samples suggest. */
static bool is_being_confirmed(const struct line *line, uint64_t now)
{
    if (is_contested(line, now) && line->heat >= 6 && line->contested_probes < CONFIRMING_PROBES &&
        line->probes < 3 * CONFIRMING_PROBES)
        return true;
    return line->positives && line->positives < CONFIRMING_PROBES &&
           line->since_news < 2 * CONFIRMING_PROBES;
}

/* A line is swept at once, and after that looked at ever more rarely, until a new thread uses it.
 */
static double urgency(const struct line *line, uint64_t now)
{
    uint32_t rest = is_being_confirmed(line, now) || line->since_news < SWEEP_PROBES
                        ? 0
                        : line->since_news - SWEEP_PROBES + 1;
    if (rest && now - line->probed_at <
                    MP_MIN(8 * MP_MS << MP_MIN(rest, 8), (line->positives ? 100 : 400) * MP_MS))
        return 0;
    double tried =
        is_being_confirmed(line, now) ? line->probes / 4.0 : MP_MIN(line->since_news, 12);
    return line->heat * (line->user_count > 1 ? 4 : 1) / ((1 + tried) * (1 + tried));
}

static void aim_at(struct mp_aim *aim, uint64_t address, bool writes_only)
{
    for (size_t i = 0; i < aim->count; i++)
        if (aim->words[i].address == address)
            return;
    if (aim->count < MP_WATCH_SLOTS) {
        aim->words[aim->count].address = address;
        aim->words[aim->count++].writes_only = writes_only;
    }
}

/* For the thread that was sampled last, the one before it; for the others, that last one. */
static const struct user *rival_of(const struct line *line, const struct user *own)
{
    const struct user *anchor = &line->users[line->anchor], *rival = NULL;
    for (const struct user *user = line->users; user < line->users + line->user_count; user++)
        if (user != anchor && (!rival || user->seen_at > rival->seen_at))
            rival = user;
    return own == anchor && rival ? rival : anchor;
}

/* Its own words show that a thread is there, a rival's whether data is shared, the rest who hides.
 */
static bool aim_thread(struct mp_probe_scheduler *scheduler, const struct line *line,
                       const struct thread *thread, uint64_t now, struct mp_aim *aim)
{
    if (!thread || !thread->seen_at || thread->seen_at + RECENT < now)
        return false;
    struct mp_space *space =
        mp_machine_thread(scheduler->machine, thread->pid, (uint32_t)thread->tid)->space;
    uint64_t base = mp_space_address(scheduler->machine, space, line->location);
    if (!base)
        return false;
    *aim = (struct mp_aim){thread->pid, (uint32_t)thread->tid};
    const struct user *anchor = &line->users[line->anchor], *own = NULL;
    for (const struct user *user = line->users; user < line->users + line->user_count; user++)
        own = user->tid == thread->tid ? user : own;
    /* A busy reader's loads would use up the hits before its rarer stores to that word. */
    bool stores = own && own->writes && line->probes % 2;
    for (size_t i = 0; own && i < own->word_count; i++)
        aim_at(aim, base + 8 * (uint64_t)own->words[i], stores && !i);
    const struct user *rival = rival_of(line, own);
    aim_at(aim, base + 8 * (uint64_t)rival->words[0], !rival->writes);
    uint64_t words = scheduler->line_size / 8;
    size_t wanted = !own ? MP_WATCH_SLOTS : own == anchor && !line->positives ? 0 : aim->count + 1;
    for (uint64_t i = 0; i < words && aim->count < MP_MIN(wanted, MP_WATCH_SLOTS); i++)
        aim_at(aim, base + 8 * ((anchor->words[0] + 1 + line->sweep + i) % words), !anchor->writes);
    return true;
}

static size_t aim_threads(struct mp_probe_scheduler *scheduler, const struct line *line,
                          uint64_t now, struct mp_aim *aims)
{
    size_t count = 0;
    /* Room is kept for threads not yet seen on the line. */
    for (size_t i = 0; i < line->user_count && count < MP_PROBE_THREADS - 2; i++) {
        const struct user *user = &line->users[(line->anchor + i) % line->user_count];
        count += aim_thread(scheduler, line, mp_table_find(&scheduler->threads, MP_KEY(user->tid)),
                            now, &aims[count]);
    }
    for (size_t i = 0; i < scheduler->threads.count && count < MP_PROBE_THREADS; i++) {
        const struct thread *thread =
            mp_table_at(&scheduler->threads, scheduler->next_thread++ % scheduler->threads.count);
        bool aimed = false;
        for (size_t k = 0; k < count; k++)
            aimed |= aims[k].tid == thread->tid;
        count += !aimed && aim_thread(scheduler, line, thread, now, &aims[count]);
    }
    return count;
}

static void learn(const struct mp_probe_scheduler *scheduler, struct line *line,
                  const struct mp_probe *probe, bool contested)
{
    struct mp_transfer_rates rates;
    mp_probe_transfer_rates(probe, &rates);
    line->positives += rates.positive;
    line->since_news += rates.conclusive || line->probes % 2;
    line->contested_probes += contested && rates.conclusive;
    /* A line that nobody touches for a whole probe cannot be changing hands often. */
    if (!probe->hit_count && !line->positives)
        line->since_news += SWEEP_PROBES / 2;
    for (const struct mp_hit *hit = probe->hits; hit < probe->hits + probe->hit_count; hit++) {
        const struct mp_watch *watch = &probe->watches[hit->watch];
        add_use(line, (uint32_t)watch->pid, (uint32_t)watch->tid, hit->time,
                (uint8_t)(watch->addr % scheduler->line_size / 8), hit->op & MP_OP_STORE);
    }
}

static void probe_line(struct mp_probe_scheduler *scheduler, struct line *line, uint64_t now,
                       mp_bytes *out)
{
    struct mp_aim aims[MP_PROBE_THREADS];
    struct mp_probe probe;
    size_t count = aim_threads(scheduler, line, now, aims);
    line->probed_at = now;
    if (count < 2)
        return;
    bool for_free = is_being_confirmed(line, now) && scheduler->free_probes;
    scheduler->prober.notes = out;
    scheduler->prober.time = now;
    uint64_t cost = mp_prober_run(&scheduler->prober, aims, count, &probe);
    scheduler->free_probes -= for_free;
    scheduler->budget -= for_free ? 0 : (int64_t)cost;
    line->probes++;
    line->since_news += !probe.watch_count;
    line->sweep += MP_WATCH_SLOTS - 1;
    if (probe.watch_count) {
        learn(scheduler, line, &probe, is_contested(line, now));
        mp_probe_write(out, now, &probe);
    }
}

bool mp_probe_scheduler_step(struct mp_probe_scheduler *scheduler, uint64_t now, mp_bytes *out)
{
    if (scheduler->last_time)
        scheduler->budget = MP_MIN(
            scheduler->budget + (int64_t)((double)(now - scheduler->last_time) * BUDGET_SHARE),
            ALLOWANCE);
    scheduler->last_time = now;
    struct line *best = NULL;
    mp_vec_each (index, &scheduler->recent) {
        struct line *line = mp_table_at(&scheduler->lines, *index);
        bool current = line->users[line->anchor].seen_at + RECENT / 4 > now;
        bool affordable =
            scheduler->budget > 0 || (is_being_confirmed(line, now) && scheduler->free_probes);
        if (current && affordable && urgency(line, now) > (best ? urgency(best, now) : 0))
            best = line;
    }
    uint32_t probes = best ? best->probes : 0;
    if (best && scheduler->prober.status != MP_PROBING_REFUSED)
        probe_line(scheduler, best, now, out);
    bool more = best && best->probes != probes &&
                (is_being_confirmed(best, now) || scheduler->budget > ALLOWANCE / 4);
    mp_prober_release(&scheduler->prober, 0);
    scheduler->recent.count = 0;
    scheduler->round++;
    if (scheduler->lines.count > MAX_LINES)
        mp_table_deinit(&scheduler->lines);
    if (scheduler->groups.count > MAX_GROUPS)
        mp_table_deinit(&scheduler->groups);
    return more;
}

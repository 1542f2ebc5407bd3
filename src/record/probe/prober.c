#include "record/probe/prober.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <sched.h>

#define WINDOW (200 * MP_US)
#define LONGEST_WINDOW (4 * MP_MS)
#define LONG_ABSENCE MP_MS
#define IDLE_LIMIT MP_SECOND

struct armed {
    struct mp_watcher *watcher;
    const struct mp_aim *aim;
    size_t count, first_watch, first_hit;
    uint64_t ready_at; /* when its last watchpoint was in place */
    mp_bytes records;
};

/* The times around the window. While we run, whichever thread had our CPU does not. */
struct timing {
    uint64_t window, slept_at, woke_at;
    int cpu;
};

static void note_refusal(struct mp_prober *prober, int cause)
{
    if (cause != ESRCH && prober->status != MP_PROBING_ON)
        prober->status = cause == ENOSPC || cause == EBUSY ? MP_PROBING_TAKEN : MP_PROBING_REFUSED;
}

static struct mp_watcher *watcher_of(struct mp_prober *prober, uint32_t tid)
{
    size_t chosen = 0;
    for (size_t i = 0; i < MP_WATCHERS && prober->watchers[chosen].tid != tid; i++)
        if (prober->watchers[i].tid == tid || prober->last_used[i] < prober->last_used[chosen])
            chosen = i;
    struct mp_watcher *watcher = &prober->watchers[chosen];
    prober->last_used[chosen] = mp_now();
    if (watcher->tid == tid && watcher->slot_count)
        return watcher;
    mp_watcher_deinit(watcher);
    int cause = mp_watcher_init(watcher, tid);
    if (cause)
        note_refusal(prober, cause);
    return cause ? NULL : watcher;
}

void mp_prober_release(struct mp_prober *prober, uint32_t tid)
{
    uint64_t now = mp_now();
    for (size_t i = 0; i < MP_WATCHERS; i++) {
        if (tid ? prober->watchers[i].tid == tid : now - prober->last_used[i] > IDLE_LIMIT) {
            mp_watcher_deinit(&prober->watchers[i]);
            prober->last_used[i] = 0;
        }
    }
}

void mp_prober_deinit(struct mp_prober *prober)
{
    for (size_t i = 0; i < MP_WATCHERS; i++)
        mp_watcher_deinit(&prober->watchers[i]);
}

static void aim(struct armed *armed)
{
    struct mp_watcher *watcher = armed->watcher;
    while (armed->count < MP_MIN(armed->aim->count, watcher->slot_count) &&
           mp_watch_aim(watcher, &watcher->slots[armed->count],
                        armed->aim->words[armed->count].address,
                        armed->aim->words[armed->count].writes_only))
        armed->count++;
}

/* The likeliest word goes last, so that arming the others does not disturb the timing of its hits.
 */
static void arm(struct armed *armed)
{
    for (size_t i = armed->count; i-- > 0;)
        mp_watch_arm(&armed->watcher->slots[i]);
    armed->ready_at = mp_now();
}

static void add_hit(struct mp_prober *prober, struct mp_probe *probe, size_t watch,
                    const struct mp_sample *sample)
{
    const struct mp_watch *watched = &probe->watches[watch];
    struct mp_view view;
    mp_view_init(&view, prober->blocks->inspector, sample);
    struct mp_blame blame = {.resolution = MP_UNKNOWN_CODE, .ip = sample->ip};
    if (view.has_routine)
        blame = mp_blame_hit(&view.routine, &view.stop, watched->addr);
    bool exact =
        blame.resolution == MP_RESOLVED || (blame.resolution == MP_UNKNOWN_BASE && blame.size == 8);
    struct mp_hit *hit = &probe->hits[probe->hit_count++];
    *hit = (struct mp_hit){
        .watch = watch,
        .time = sample->time,
        .cpu = sample->cpu,
        .ip = blame.ip,
        .routine = view.routine_id,
        .op = watched->writes_only && !(blame.op & MP_OP_STORE) ? MP_OP_STORE : blame.op,
        .locked = blame.locked,
        .addr = blame.address ? blame.address : watched->addr,
        .size = exact ? blame.size : 0,
    };
    mp_view_callers(&view, hit->callers);
    mp_mark_used(prober->blocks->inspector->machine, view.space, hit->ip);
    hit->block = mp_blocks_find(prober->blocks, sample->pid, sample->tid, hit->addr, prober->time,
                                prober->notes);
}

/* The time in which a thread was free to run between two moments, given the traps that it took. */
static uint64_t free_time(const struct mp_hit_cost *cost, const struct mp_hit *hit,
                          const struct mp_hit *end, uint64_t from, uint64_t to)
{
    unsigned seen[MP_MAX_WATCHES] = {0};
    uint64_t lost = 0;
    for (; hit < end && hit->time <= to; hit++) {
        bool last = ++seen[hit->watch] == MP_WATCH_HITS;
        if (hit->time > from)
            lost += last ? cost->last : cost->plain;
        /* Stopping a watchpoint also delays the way back from its trap. */
        if (last && hit->time >= from && hit->time < to)
            lost += cost->plain;
    }
    lost += lost / 3; /* traps take longer while another CPU takes them too */
    return to > from + lost ? to - from - lost : 0;
}

/*
 * The typical time between a watchpoint's hits, less what the thread spent in traps or waiting for
 * us to give its CPU back. 0 if it is too short to measure.
 */
static uint64_t typical_gap(const struct mp_prober *prober, const struct mp_probe *probe,
                            const struct armed *armed, size_t slot, const struct timing *timing)
{
    const struct mp_hit *first = probe->hits + armed->first_hit,
                        *end = probe->hits + probe->hit_count;
    const struct mp_hit_cost *cost = &prober->hit_cost;
    bool displaced =
        first < end && first->cpu == (uint64_t)timing->cpu && first->time > timing->slept_at;
    uint64_t from = displaced ? timing->slept_at : armed->ready_at;
    uint64_t wait = 0, total = 0, least = UINT64_MAX, second = UINT64_MAX;
    size_t hits = 0;
    for (const struct mp_hit *hit = first; hit < end; hit++) {
        if (hit->watch != armed->first_watch + slot)
            continue;
        uint64_t gap = free_time(cost, first, end, from, hit->time);
        total += gap;
        from = hit->time;
        if (!hits++) {
            wait = gap;
            continue;
        }
        second = MP_MIN(second, MP_MAX(least, gap));
        least = MP_MIN(least, gap);
    }
    total += free_time(cost, first, end, from, timing->woke_at);
    /* Getting its CPU back from us takes a thread some traps' time, the more so in a guest. */
    uint64_t slack = 4 * MP_MAX(cost->plain, 3 * MP_US);
    wait -= displaced ? MP_MIN(wait, slack) : 0;
    /* Any gap may hold an interrupt, so the short ones count. A long first wait shows a burst. */
    uint64_t gap = hits == MP_WATCH_HITS ? second : total / MP_MAX(hits, 1);
    /* On a core whose sibling is busy, traps take up to 1.7 times as long as we may have measured.
     */
    gap = gap < cost->plain / 2 ? 0 : gap;
    return wait > slack ? MP_MAX(gap, wait) : gap;
}

/* A thread that wanted to run and could not says nothing by its silence. */
static bool was_starved(struct armed *armed, uint64_t window)
{
    if (!armed->count || mp_watch_time_running(armed->watcher->slots) > window / 2)
        return false;
    MP_AUTOFREE char *status =
        mp_read_text("/proc/%u/task/%u/stat", armed->aim->pid, armed->aim->tid);
    const char *state = status ? strrchr(status, ')') : NULL;
    return state && mp_starts_with(state, ") R");
}

static void collect(struct mp_prober *prober, struct mp_probe *probe, struct armed *armed,
                    const struct timing *timing)
{
    struct mp_watcher *watcher = armed->watcher;
    armed->first_watch = probe->watch_count;
    armed->first_hit = probe->hit_count;
    for (size_t i = 0; i < armed->count; i++)
        probe->watches[probe->watch_count++] =
            (struct mp_watch){armed->aim->pid, armed->aim->tid, watcher->slots[i].address,
                              watcher->slots[i].writes_only};
    struct mp_cursor records = mp_cursor(armed->records.at, armed->records.count, false);
    struct mp_sample hit;
    for (struct mp_watch_slot *slot; (slot = mp_watcher_next_hit(watcher, &records, &hit));)
        if (slot < watcher->slots + armed->count)
            add_hit(prober, probe, armed->first_watch + (size_t)(slot - watcher->slots), &hit);
    bool late = timing->woke_at - timing->slept_at > 2 * timing->window; /* on a busy machine */
    bool starved =
        late || (probe->hit_count == armed->first_hit && was_starved(armed, timing->window));
    for (size_t i = 0; i < armed->count; i++) {
        probe->watches[armed->first_watch + i].gap = typical_gap(prober, probe, armed, i, timing);
        probe->watches[armed->first_watch + i].starved = starved;
    }
    if (armed->count && !armed->watcher->slots[0].spent)
        mp_watch_time_running(armed->watcher->slots);
}

static void disarm(struct armed *armed)
{
    mp_vec_extend(&armed->records, 0);
    for (size_t i = 0; i < armed->count; i++)
        mp_watch_disarm(&armed->watcher->slots[i]);
    mp_ring_drain(&armed->watcher->ring, &armed->records);
}

static uint64_t own_cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * MP_SECOND + (uint64_t)time.tv_nsec;
}

/*
 * Where a watchpoint traps before the access, the kernel steps over it and so traps again. However
 * slow that is, the window must have room for all of a thread's hits.
 */
static uint64_t window_for(const struct mp_hit_cost *cost)
{
    uint64_t needed =
        mp_arch_native()->traps_before ? cost->plain * 3 / 2 * MP_WATCH_SLOTS * MP_WATCH_HITS : 0;
    return MP_MAX(WINDOW, MP_MIN(needed, LONGEST_WINDOW));
}

static void sleep_until(uint64_t time)
{
    struct timespec deadline = mp_timespec(time);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
}

/*
 * While we ran, or waited for a hypervisor, a thread did not. It then catches up on its work in a
 * burst, which a probe must not take for its usual rate.
 */
static void let_threads_catch_up(uint64_t due_at)
{
    for (int i = 0; i < 2 && mp_now() > due_at + LONG_ABSENCE; i++) {
        due_at = mp_now() + WINDOW;
        sleep_until(due_at);
    }
}

uint64_t mp_prober_run(struct mp_prober *prober, const struct mp_aim *aims, size_t count,
                       struct mp_probe *probe)
{
    probe->watch_count = probe->hit_count = 0;
    int cause = prober->hit_cost.plain ? 0 : mp_watch_calibrate(&prober->hit_cost);
    uint64_t start = own_cpu_time();
    if (cause) {
        note_refusal(prober, cause);
        return WINDOW;
    }
    struct armed threads[MP_PROBE_THREADS];
    size_t ready = 0;
    for (size_t i = 0; i < count; i++) {
        threads[ready] = (struct armed){watcher_of(prober, aims[i].tid), &aims[i]};
        if (threads[ready].watcher)
            aim(&threads[ready++]);
    }
    if (ready < 2)
        return own_cpu_time() - start;
    prober->status = MP_PROBING_ON;

    let_threads_catch_up(prober->due_at);
    for (size_t i = 0; i < ready; i++)
        arm(&threads[i]);
    struct timing timing = {window_for(&prober->hit_cost), .cpu = sched_getcpu(),
                            .slept_at = mp_now()};
    sleep_until(timing.slept_at + timing.window);
    timing.woke_at = mp_now();
    for (size_t i = 0; i < ready; i++)
        disarm(&threads[i]);
    for (size_t i = 0; i < ready; i++) {
        collect(prober, probe, &threads[i], &timing);
        mp_vec_deinit(&threads[i].records);
    }
    return (own_cpu_time() - start) / 2 + timing.woke_at - timing.slept_at;
}

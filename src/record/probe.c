#include "record/probe.h"

#include "base/clock.h"

#include <errno.h>
#include <sched.h>

#define WINDOW (150 * MP_US)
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
    uint64_t slept_at, woke_at;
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

/* The likeliest word goes last, so that arming the others does not disturb the timing of its hits.
 */
static void arm(struct armed *armed)
{
    size_t count = MP_MIN(armed->aim->count, armed->watcher->slot_count);
    for (; armed->count < count; armed->count++) {
        size_t word = count - 1 - armed->count;
        if (!mp_watch_arm(&armed->watcher->slots[armed->count], armed->aim->words[word].address,
                          armed->aim->words[word].writes_only))
            break;
    }
    armed->ready_at = mp_now();
}

static void add_hit(struct mp_prober *prober, struct mp_probe *probe, size_t watch,
                    const struct mp_sample *sample)
{
    const struct mp_watch *watched = &probe->watches[watch];
    struct mp_view view;
    mp_view_init(&view, prober->inspector, sample);
    struct mp_blame blame = {.resolution = MP_UNKNOWN_CODE, .ip = sample->ip};
    if (view.has_routine)
        blame = mp_blame_hit(&view.routine, &view.stop, watched->addr);
    bool exact =
        blame.resolution == MP_RESOLVED || (blame.resolution == MP_UNKNOWN_BASE && blame.size == 8);
    probe->hits[probe->hit_count++] = (struct mp_hit){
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
}

/*
 * The time in which the thread could have hit a watchpoint: from its arming to its last hit or the
 * end of the window, less what the thread spent in traps or waiting for us to give its CPU back.
 */
static uint64_t exposure(const struct mp_prober *prober, const struct mp_probe *probe,
                         const struct armed *armed, size_t slot, const struct timing *timing)
{
    const struct mp_hit *first = probe->hits + armed->first_hit,
                        *end = probe->hits + probe->hit_count;
    uint64_t from = armed->watcher->slots[slot].armed_at, to = timing->woke_at;
    /* Arming interrupts the thread, and takes about as much of its time as of ours. */
    from = MP_MAX(from, armed->ready_at);
    if (first < end && first->cpu == (uint64_t)timing->cpu && first->time > timing->slept_at)
        from = timing->slept_at + 2 * prober->hit_cost;
    for (const struct mp_hit *hit = first; hit < end && !armed->watcher->slots[slot].hits_left;
         hit++)
        if (hit->watch == armed->first_watch + slot)
            to = hit->time;
    uint64_t total = 0;
    for (const struct mp_hit *hit = first; from < to; hit++) {
        uint64_t until = hit < end ? MP_MIN(hit->time, to) : to;
        uint64_t trap = prober->hit_cost + prober->hit_cost / 8;
        if (until > from + trap)
            total += until - from - trap;
        from = MP_MAX(from, until);
    }
    return total;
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
    for (size_t i = 0; i < armed->count; i++)
        probe->watches[armed->first_watch + i].exposure = exposure(prober, probe, armed, i, timing);
}

static void disarm(struct armed *armed)
{
    mp_vec_extend(&armed->records, 0);
    for (size_t i = 0; i < armed->count; i++)
        mp_watch_disarm(&armed->watcher->slots[i]);
    mp_ring_drain(&armed->watcher->ring, &armed->records);
}

uint64_t mp_prober_run(struct mp_prober *prober, const struct mp_aim *aims, size_t count,
                       struct mp_probe *probe)
{
    probe->watch_count = probe->hit_count = 0;
    uint64_t start = mp_now();
    int cause = prober->hit_cost ? 0 : mp_watch_calibrate(&prober->hit_cost);
    if (cause) {
        note_refusal(prober, cause);
        return mp_now() - start;
    }
    struct armed threads[MP_PROBE_THREADS];
    size_t ready = 0;
    for (size_t i = 0; i < count; i++) {
        threads[ready] = (struct armed){watcher_of(prober, aims[i].tid), &aims[i]};
        ready += threads[ready].watcher != NULL;
    }
    if (ready < 2)
        return mp_now() - start;
    prober->status = MP_PROBING_ON;

    start = mp_now();
    for (size_t i = 0; i < ready; i++)
        arm(&threads[i]);
    struct timing timing = {.cpu = sched_getcpu(), .slept_at = mp_now()};
    struct timespec deadline = mp_timespec(timing.slept_at + WINDOW);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
    timing.woke_at = mp_now();
    for (size_t i = 0; i < ready; i++)
        disarm(&threads[i]);
    for (size_t i = 0; i < ready; i++) {
        collect(prober, probe, &threads[i], &timing);
        mp_vec_deinit(&threads[i].records);
    }
    return mp_now() - start;
}

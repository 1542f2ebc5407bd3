#include "record/heap/watcher.h"

#include "base/clock.h"
#include "base/thread.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

/*
 * The time between looks, unless the log fills faster. While every CPU is busy, each look takes one
 * from the program, for 0.1 ms in a virtual machine. So they are rarer then, the more so for a log
 * in which nothing happens.
 */
#define SHORTEST_PAUSE MP_MS
#define USUAL_PAUSE (4 * MP_MS)
#define BUSY_PAUSE (16 * MP_MS)
#define BUSY_QUIET_PAUSE (48 * MP_MS)
/* With many processes and threads, each of them makes the pause this much longer. */
#define PAUSE_PER_READ (250 * MP_US)

/*
 * The chunks that are read in a second, and the allowance for a burst such as the building of a
 * large table. A program that does little but allocate is not followed beyond that.
 */
enum { CHUNKS_PER_SECOND = 100000, ALLOWANCE = 500000 };

struct mp_watched_log {
    struct mp_log_reader reader;
    struct mp_log_batch *first, *last;
    uint64_t tried_at, pause;
    bool unreadable, quiet;
};

/* The lock guards all of this, and the logs. */
struct mp_log_watcher {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool running, stop;
    MP_VEC(struct mp_watched_log *) logs;
    uint64_t least_usual_pause;
    int load; /* /proc/loadavg, or -1 */
    int cpus; /* that we may run on */
    uint64_t budget, refilled_at;
};

static void refill_budget(struct mp_log_watcher *watcher, uint64_t now)
{
    const uint64_t earned = (now - watcher->refilled_at) / (MP_SECOND / CHUNKS_PER_SECOND);
    watcher->budget = MP_MIN(watcher->budget + earned, ALLOWANCE);
    watcher->refilled_at += earned * (MP_SECOND / CHUNKS_PER_SECOND);
}

/* The next look is due when, at the same rate, a third of the log will be new. */
static void look(struct mp_log_watcher *watcher, struct mp_watched_log *log)
{
    const uint64_t now = mp_now(), first = log->reader.next_chunk;
    struct mp_log_batch *batch;
    refill_budget(watcher, now);
    log->unreadable = !mp_log_read(&log->reader, watcher->budget, &batch);
    const uint64_t chunks = log->reader.next_chunk - first;
    const bool followed = chunks && MP_MIN(chunks, MP_CHUNKS) <= watcher->budget;
    watcher->budget -= followed ? MP_MIN(chunks, MP_CHUNKS) : 0;
    log->pause = followed ? MP_MAX((now - log->tried_at) * (MP_CHUNKS / 3) / chunks, SHORTEST_PAUSE)
                          : UINT64_MAX;
    log->tried_at = now;
    log->quiet = !batch;
    if (!batch)
        return;
    *(log->first ? &log->last->next : &log->first) = batch;
    log->last = batch;
}

/* The fourth field counts the tasks that can run, and this thread is one of them. */
static bool all_cpus_are_busy(const struct mp_log_watcher *watcher)
{
    char text[128] = "", *field = text;
    if (pread(watcher->load, text, sizeof(text) - 1, 0) <= 0)
        return false;
    for (int i = 0; i < 3; i++)
        strsep(&field, " ");
    return field && strtol(field, NULL, 10) > watcher->cpus;
}

static uint64_t pause_for(const struct mp_log_watcher *watcher, const struct mp_watched_log *log,
                          bool busy)
{
    const uint64_t usual = !busy ? USUAL_PAUSE : log->quiet ? BUSY_QUIET_PAUSE : BUSY_PAUSE;
    return MP_MIN(log->pause, MP_MAX(usual, watcher->least_usual_pause));
}

/* Gives the time of the next look. A log that is nearly due is read now, to save a wakeup. */
static uint64_t look_at_due_logs(struct mp_log_watcher *watcher)
{
    const uint64_t now = mp_now();
    const bool busy = all_cpus_are_busy(watcher);
    uint64_t next = now + BUSY_QUIET_PAUSE, reads = 0;
    mp_vec_each (each, &watcher->logs) {
        struct mp_watched_log *log = *each;
        if (log->unreadable) /* the main thread tries it again */
            continue;
        if (log->tried_at + pause_for(watcher, log, busy) / 2 <= now)
            look(watcher, log);
        next = MP_MIN(next, log->tried_at + pause_for(watcher, log, busy));
        reads += 1 + log->reader.open.count / 4;
    }
    watcher->least_usual_pause = reads * PAUSE_PER_READ;
    return next;
}

static void *watch(void *argument)
{
    struct mp_log_watcher *watcher = argument;
    pthread_mutex_lock(&watcher->lock);
    while (!watcher->stop) {
        const uint64_t next = look_at_due_logs(watcher);
        /* It sleeps even if it is late, so that the main thread can have the lock. */
        const struct timespec due = mp_timespec(MP_MAX(next, mp_now() + SHORTEST_PAUSE / 2));
        if (watcher->logs.count)
            pthread_cond_timedwait(&watcher->changed, &watcher->lock, &due);
        else
            pthread_cond_wait(&watcher->changed, &watcher->lock);
    }
    pthread_mutex_unlock(&watcher->lock);
    return NULL;
}

/* Without the thread, the logs are read only when the main thread asks, and overrun more often. */
static void start_thread(struct mp_log_watcher *watcher)
{
    watcher->running = mp_start_thread(&watcher->thread, NULL, watch, watcher);
}

struct mp_log_watcher *mp_log_watcher_create(void)
{
    struct mp_log_watcher *watcher = mp_zalloc(1, sizeof(*watcher));
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&watcher->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&watcher->lock, NULL);
    cpu_set_t allowed;
    watcher->cpus =
        sched_getaffinity(0, sizeof(allowed), &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
    watcher->load = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    watcher->budget = ALLOWANCE;
    watcher->refilled_at = mp_now();
    return watcher;
}

void mp_log_watcher_destroy(struct mp_log_watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    watcher->stop = true;
    pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
    if (watcher->running)
        pthread_join(watcher->thread, NULL);
    pthread_cond_destroy(&watcher->changed);
    pthread_mutex_destroy(&watcher->lock);
    mp_vec_deinit(&watcher->logs);
    mp_close(&watcher->load);
    free(watcher);
}

struct mp_watched_log *mp_log_watcher_add(struct mp_log_watcher *watcher,
                                          struct mp_log_reader reader)
{
    struct mp_watched_log *log = mp_zalloc(1, sizeof(*log));
    *log = (struct mp_watched_log){reader, .tried_at = reader.looked_at};
    pthread_mutex_lock(&watcher->lock);
    mp_vec_push(&watcher->logs, log);
    if (watcher->logs.count == 1)
        pthread_cond_signal(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
    if (!watcher->running)
        start_thread(watcher);
    return log;
}

void mp_log_watcher_remove(struct mp_log_watcher *watcher, struct mp_watched_log *log)
{
    pthread_mutex_lock(&watcher->lock);
    mp_vec_each (each, &watcher->logs)
        if (*each == log)
            *each = watcher->logs.at[--watcher->logs.count];
    pthread_mutex_unlock(&watcher->lock);
    while (log->first)
        log->first = mp_log_batch_destroy(log->first);
    mp_log_reader_deinit(&log->reader);
    free(log);
}

struct mp_log_news mp_log_watcher_collect(struct mp_log_watcher *watcher,
                                          struct mp_watched_log *log, uint64_t time, uint32_t tid)
{
    pthread_mutex_lock(&watcher->lock);
    log->reader.ledger.tid = tid ? tid : log->reader.ledger.tid;
    if (log->reader.looked_at < time)
        look(watcher, log);
    const struct mp_log_news news = {log->first, log->reader.looked_at, log->reader.token,
                                     log->unreadable};
    log->first = NULL;
    pthread_mutex_unlock(&watcher->lock);
    return news;
}

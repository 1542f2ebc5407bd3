/*
 * A thread that empties the heap hook's logs in time. A log holds a few milliseconds of a busy
 * program's events, and the recorder's main thread wakes far less often than that.
 */
#pragma once

#include "record/heap/log_reader.h"

struct mp_log_watcher;
struct mp_watched_log;

/* The thread starts with the first log. */
struct mp_log_watcher *mp_log_watcher_create(void);
/* Every log must have been removed. */
void mp_log_watcher_destroy(struct mp_log_watcher *watcher);

/* Takes over the reader. */
struct mp_watched_log *mp_log_watcher_add(struct mp_log_watcher *watcher,
                                          struct mp_log_reader reader);
void mp_log_watcher_remove(struct mp_log_watcher *watcher, struct mp_watched_log *log);

struct mp_log_news {
    struct mp_log_batch *batches; /* a list, oldest first, for the caller to destroy */
    uint64_t complete_until;      /* every event before this time is in some batch so far */
    uint64_t token;
    bool unreadable; /* at the last look */
};

/*
 * Hands over the batches that have gathered. If they do not reach to `time`, it looks at the log
 * first. `tid` is a thread of the process that ran lately, or 0.
 */
struct mp_log_news mp_log_watcher_collect(struct mp_log_watcher *watcher,
                                          struct mp_watched_log *log, uint64_t time, uint32_t tid);

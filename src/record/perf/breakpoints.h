/*
 * A thread's hardware watchpoints. Each stops by itself after a few hits, so that the thread is
 * safe even if the recorder stalls or dies while they are armed.
 */
#pragma once

#include "perfdata/record.h"
#include "record/perf/ring.h"

enum { MP_WATCH_SLOTS = 4, MP_WATCH_HITS = 5 };

struct mp_watch_slot {
    int fd;
    uint64_t id, address, ran;
    bool writes_only, spent;
    unsigned hits_left;
};

struct mp_watcher {
    uint32_t tid;
    size_t slot_count; /* fewer where a debugger holds some */
    struct mp_watch_slot slots[MP_WATCH_SLOTS];
    int holder; /* an event that only owns the ring, so that the slots can come and go */
    struct mp_ring ring;
};

/* In nanoseconds. The hit that stops a watchpoint takes longer. */
struct mp_hit_cost {
    uint64_t plain, last;
};

/* Gives 0, or the errno of the refusal if not one watchpoint could be had. */
int mp_watcher_init(struct mp_watcher *watcher, uint32_t tid);
void mp_watcher_deinit(struct mp_watcher *watcher);

/* Aims a slot at the aligned 8 bytes at `address`. That is slow; arming it is quick. */
bool mp_watch_aim(struct mp_watcher *watcher, struct mp_watch_slot *slot, uint64_t address,
                  bool writes_only);
bool mp_watch_arm(struct mp_watch_slot *slot);
void mp_watch_disarm(struct mp_watch_slot *slot);

/* For how long the thread ran with this slot armed, since the last call. */
uint64_t mp_watch_time_running(struct mp_watch_slot *slot);

/* Reads the next hit from drained records, counts it, and gives its slot, or NULL at the end. */
struct mp_watch_slot *mp_watcher_next_hit(struct mp_watcher *watcher, struct mp_cursor *records,
                                          struct mp_sample *hit);

/* Tries a watchpoint on ourselves. Gives 0 and what a hit costs, or an errno. */
int mp_watch_calibrate(struct mp_hit_cost *cost);

/*
 * A thread's hardware watchpoints. Each stops by itself after a few hits, so that the thread is
 * safe even if the recorder stalls or dies while they are armed.
 */
#pragma once

#include "perfdata/record.h"
#include "record/ring.h"

enum { MP_WATCH_SLOTS = 4, MP_WATCH_HITS = 3 };

struct mp_watch_slot {
    int fd;
    uint64_t id, address, armed_at;
    bool writes_only;
    unsigned hits_left;
};

struct mp_watcher {
    uint32_t tid;
    size_t slot_count; /* fewer where a debugger holds some */
    struct mp_watch_slot slots[MP_WATCH_SLOTS];
    struct mp_ring ring;
};

/* Gives 0, or the errno of the refusal if not one watchpoint could be had. */
int mp_watcher_init(struct mp_watcher *watcher, uint32_t tid);
void mp_watcher_deinit(struct mp_watcher *watcher);

/* Watches the aligned 8 bytes at `address`. */
bool mp_watch_arm(struct mp_watch_slot *slot, uint64_t address, bool writes_only);
void mp_watch_disarm(struct mp_watch_slot *slot);

/* Reads the next hit from drained records, counts it, and gives its slot, or NULL at the end. */
struct mp_watch_slot *mp_watcher_next_hit(struct mp_watcher *watcher, struct mp_cursor *records,
                                          struct mp_sample *hit);

/* Tries a watchpoint on ourselves. Gives 0 and the nanoseconds that a hit costs, or an errno. */
int mp_watch_calibrate(uint64_t *hit_cost);

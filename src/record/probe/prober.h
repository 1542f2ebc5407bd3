/* One probe: watch words of a line in several threads, for a moment, and see who hits them. */
#pragma once

#include "perfdata/notes.h"
#include "record/perf/breakpoints.h"
#include "record/resolve/heap_blocks.h"

enum { MP_PROBE_THREADS = 8, MP_WATCHERS = 24 };

/* What to watch in one thread, likeliest to be hit first. */
struct mp_aim {
    uint32_t pid, tid;
    size_t count;
    struct {
        uint64_t address;
        bool writes_only;
    } words[MP_WATCH_SLOTS];
};

struct mp_prober {
    struct mp_blocks *blocks;
    mp_bytes *notes; /* where the notes on blocks go */
    uint64_t time;   /* that they bear */
    uint64_t due_at; /* when the recorder last meant to wake */
    enum mp_probing status;
    struct mp_hit_cost hit_cost; /* 0 until the first probe */
    struct mp_watcher watchers[MP_WATCHERS];
    uint64_t last_used[MP_WATCHERS];
};

/* Gives the most that it can have delayed the program, in nanoseconds. */
uint64_t mp_prober_run(struct mp_prober *prober, const struct mp_aim *aims, size_t count,
                       struct mp_probe *probe);

/* Gives back the watchpoints of a thread that has ended or called exec; with tid 0, the idle ones.
 */
void mp_prober_release(struct mp_prober *prober, uint32_t tid);
void mp_prober_deinit(struct mp_prober *prober);

/* What samples and probes have shown of one cache line, and how urgent its next probe is. */
#pragma once

#include "mem/probe.h"
#include "record/probe/prober.h"

#include <stdbool.h>

enum { MP_LINE_THREADS = 8 };

/* A thread that accessed the line. A word is the index of 8 bytes within the line. */
struct mp_line_thread {
    uint64_t life; /* from mp_thread_life() */
    uint64_t seen_at;
    uint64_t base;    /* the line's address for it: shared memory may be mapped more than once */
    uint8_t words[2]; /* the last two that it accessed, the latest first */
    uint8_t word_count;
    bool writes;
};

/* A zeroed history is empty and ready. */
struct mp_line_history {
    double heat;           /* its samples, weighted */
    uint64_t contested_at; /* when two threads, one a writer, were last sampled close together */

    uint64_t probed_at;
    uint32_t probes;
    uint32_t positive_probes;  /* those that saw the line move between cores often */
    uint32_t contested_probes; /* those that were conclusive and ran while it was contested */
    uint32_t searches;         /* those that looked for a hidden writer */
    uint32_t staleness;        /* about the number of probes since a new thread joined the line */
    bool used_together;        /* two threads were sampled close together, whatever they did */
    bool accused; /* a store that contends on another line goes here too. A probe settles it */
    bool written;
    uint8_t written_word; /* the last that any thread was seen to write */
    size_t thread_count;
    size_t latest; /* the index of the thread that was sampled last */
    struct mp_line_thread threads[MP_LINE_THREADS];
};

void mp_line_add_sample(struct mp_line_history *line, uint64_t life, uint64_t time, uint64_t base,
                        uint8_t word, bool writes, double heat);

/* Counts a probe, also one that could set no watchpoint, and learns from its hits. */
void mp_line_add_probe(struct mp_line_history *line, const struct mp_probe_request *request,
                       const struct mp_probe *probe, uint64_t line_size);

/* Whether samples or probes suggest contention that more probes have yet to settle. */
bool mp_line_needs_confirming(const struct mp_line_history *line, uint64_t now);

/* Whether threads read it together, and probes have yet to look for a store that no sample saw. */
bool mp_line_may_hide_writer(const struct mp_line_history *line);

/* The line with the highest urgency is probed next. At 0, it is not due. */
double mp_line_urgency(const struct mp_line_history *line, uint64_t now);

/* How much the history is worth keeping, on the scale of mp_worth(). */
uint64_t mp_line_worth(const struct mp_line_history *line);

/* The thread's entry, or NULL if it has none. */
const struct mp_line_thread *mp_line_find_thread(const struct mp_line_history *line, uint64_t life);

/*
 * The thread that `own` most likely contends with. That is the one sampled last, or if that is
 * `own` itself, the most recent of the others, if there are any. `own` may be NULL.
 */
const struct mp_line_thread *mp_line_rival(const struct mp_line_history *line,
                                           const struct mp_line_thread *own);

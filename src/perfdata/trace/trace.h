/*
 * Hardware traces: packets from the AUX area, which turn into samples only when they are decoded.
 * Each CPU or thread has a queue of them. This is their index, which decoding does not change.
 */
#pragma once

#include "mem/source.h"
#include "perfdata/header.h"
#include "perfdata/input.h"
#include "perfdata/notes.h"
#include "perfdata/trace/schedule.h"

enum mp_trace_kind { MP_TRACE_NONE, MP_TRACE_PT, MP_TRACE_BTS, MP_TRACE_CORESIGHT, MP_TRACE_SPE };

enum mp_period_unit { MP_PERIOD_NS, MP_PERIOD_INSTRUCTIONS, MP_PERIOD_TICKS };

/* What to decode. When zeroed, SPE yields its accesses and a flow trace is not decoded. */
struct mp_itrace {
    unsigned wanted;     /* a bit for each enum mp_decoded */
    bool calls, returns; /* if either is set, yield only such branches */
    enum mp_period_unit unit;
    uint64_t period;      /* between instruction samples */
    enum mp_op addresses; /* if set, PTWRITE payloads are the addresses of such accesses */
};

/* Turns the counter of a trace into the time of the other records. */
struct mp_trace_clock {
    uint64_t shift, mult, zero, cycles, mask;
    bool is_short; /* the counter has fewer than 64 bits */
};

static inline uint64_t mp_trace_time(const struct mp_trace_clock *clock, uint64_t ticks)
{
    if (clock->is_short)
        ticks = clock->cycles + ((ticks - clock->cycles) & clock->mask);
    return clock->zero + (uint64_t)((__uint128_t)ticks * clock->mult >> (clock->shift & 63));
}

/* Packets with no gap among them. */
struct mp_chunk {
    struct mp_cursor packets;
    uint64_t offset; /* the position in everything that was ever written to the buffer */
    uint64_t time;   /* of the newest record before it in the file */
    uint32_t tid;
    /* `in_sample`: it came within a sample. `continues`: it follows the previous chunk directly. */
    bool in_sample, continues;
    const uint8_t *start;            /* before any overlap was trimmed */
    size_t first_places, end_places; /* a range of the queue's `places` */
};

/* The trace of one CPU or of one thread. */
struct mp_queue {
    uint64_t key;
    uint32_t cpu;
    uint64_t midr; /* the core's id register, if a note gave it */
    MP_VEC(struct mp_chunk) chunks;
    MP_VEC(uint64_t) cuts;           /* offsets at which the kernel ran out of room */
    MP_VEC(struct mp_cursor) places; /* the bodies of notes */
};

/* What is missing from the decoded samples. It is also the body of MP_NOTE_TRACE_LOSSES. */
struct mp_trace_losses {
    uint64_t truncated, partial, collisions; /* as the kernel reported them */
    uint64_t overflows, undecodable, undecodable_bytes, without_code;
};

/* A zeroed one has no trace. */
struct mp_traces {
    enum mp_trace_kind kind;
    struct mp_cursor info; /* the words of AUXTRACE_INFO */
    struct mp_itrace itrace;
    const struct mp_trace_decoder *decoder; /* NULL if the trace is not decoded */
    struct mp_header *header;
    struct perf_event_attr attr; /* of the event that traced */
    struct mp_trace_clock clock;
    bool timed, snapshots, per_cpu;
    struct mp_table queues;
    struct mp_input joined;
    uint32_t events[MP_DECODED_COUNT]; /* each kind's index in the header's events, or 0 */
    struct mp_trace_losses reported;   /* by the kernel */
    struct mp_schedule schedule;
};

/* Indexes the packets, and adds the decoded events to the header. Set `kind` and `info` first. */
struct mp_error *mp_traces_init(struct mp_traces *traces, struct mp_header *header,
                                const struct mp_cursor *streams, size_t stream_count,
                                void (*release)(void *context), void *context);
void mp_traces_deinit(struct mp_traces *traces);

/* A word of AUXTRACE_INFO, or 0 if there are fewer. */
static inline uint64_t mp_trace_info(const struct mp_traces *traces, size_t word)
{
    struct mp_cursor words = traces->info;
    mp_take_array(&words, word, 8);
    return mp_u64(&words);
}

/* Recognises a decoded event that was written to a file. Gives MP_DECODED_NONE for any other. */
enum mp_decoded mp_decoded_of(const struct mp_event *event);

/* Such as "call" or "tr end syscall". */
struct mp_trace_flags_text {
    char text[64];
};

struct mp_trace_flags_text mp_trace_flags_describe(uint32_t flags);

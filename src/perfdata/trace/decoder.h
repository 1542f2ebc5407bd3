/* What the decoder of one kind of trace implements, and the state that it works on. */
#pragma once

#include "perfdata/trace/trace.h"

/* Where a flow trace gets the code that ran. */
struct mp_code_source {
    /* Copies code from the thread's current mappings, and returns the number of bytes. */
    size_t (*read)(void *context, struct mp_who thread, uint64_t address, uint8_t *to, size_t size);
    void *context;
};

/* What the decoders of one reader share. */
struct mp_decoding {
    const struct mp_traces *traces;
    struct mp_code_source code;
    struct mp_trace_losses losses;
    size_t bytes; /* of packets read since the reader last released the file's pages */
};

/* A decoded sample whose thread is not yet known. */
struct mp_traced {
    enum mp_decoded what;
    uint64_t ip, addr, phys_addr, data_src, period;
    struct mp_trace_fields trace;
    struct mp_trace_place place;
    uint32_t context;
    uint16_t weight;
    bool kernel;
};

/* How far one reader has decoded one queue. */
struct mp_queue_cursor {
    const struct mp_queue *queue;
    struct mp_decoding *decoding;
    void *decoder;
    uint32_t tid;  /* of the current chunk */
    uint64_t time; /* that the decoder has reached */
    size_t turn;   /* the position in the schedule of the queue's CPU */
    bool ready;    /* `sample` is decoded, and has not been returned yet */
    struct mp_traced sample;
};

struct mp_trace_decoder {
    /* Completes the traces' settings, and gives a bit for each kind of event that it will yield. */
    unsigned (*prepare)(struct mp_traces *traces);
    bool joins; /* a packet may begin in one chunk and end in the next */
    void *(*create)(struct mp_queue_cursor *cursor);
    /*
     * Sets the cursor's `sample` and `ready`, or only moves its `time`, so that the file's other
     * records can catch up before the next call. False at the end.
     */
    bool (*step)(void *decoder);
    void (*destroy)(void *decoder);
};

extern const struct mp_trace_decoder mp_decoder_spe, mp_decoder_pt;

/* Sets the traces' `attr` to that of the event with this PMU type. */
static inline void mp_traces_choose_event(struct mp_traces *traces, uint64_t type)
{
    mp_vec_each (event, &traces->header->events.list)
        if (event->attr.type == type)
            traces->attr = event->attr;
}

/* Advances the cursor's time. It never goes back. */
static inline void mp_queue_reach(struct mp_queue_cursor *cursor, uint64_t time)
{
    cursor->time = MP_MAX(cursor->time, time);
}

/* The thread that ran at the cursor's time. `context` is the one that the trace names, or 0. */
static inline struct mp_who mp_queue_thread(struct mp_queue_cursor *cursor, uint32_t context)
{
    return mp_schedule_find(&cursor->decoding->traces->schedule, &cursor->turn, cursor->queue->cpu,
                            cursor->time, context, cursor->tid);
}

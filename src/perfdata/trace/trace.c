#include "perfdata/trace/trace.h"

#include "perfdata/trace/decoder.h"
#include "perfdata/trace/index.h"

enum {
    EVERY_FIELD = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD,
    ACCESS_FIELDS = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC,
    BRANCH_FIELDS = PERF_SAMPLE_ADDR | PERF_SAMPLE_BRANCH_STACK,
    OWN_CONFIG = 0x100, /* above those whose raw data perf would explain */
};

/* The type and config are what perf knows such an event by, once it is written to a file. */
static const struct {
    const char *name;
    uint32_t type;
    uint64_t config, fields;
} decoded_events[MP_DECODED_COUNT] = {
    [MP_DECODED_MEMORY] = {"memory", PERF_TYPE_HARDWARE, 0,
                           ACCESS_FIELDS | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_PHYS_ADDR},
    [MP_DECODED_INSTRUCTION] = {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    [MP_DECODED_BRANCH] = {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
                           BRANCH_FIELDS},
    [MP_DECODED_TRANSACTION] = {"transactions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS,
                                PERF_SAMPLE_ADDR},
    [MP_DECODED_PTWRITE] = {"ptwrite", MP_TYPE_SYNTHESIZED, 0},
    [MP_DECODED_MWAIT] = {"mwait", MP_TYPE_SYNTHESIZED, 1},
    [MP_DECODED_PWRE] = {"pwre", MP_TYPE_SYNTHESIZED, 2},
    [MP_DECODED_EXSTOP] = {"exstop", MP_TYPE_SYNTHESIZED, 3},
    [MP_DECODED_PWRX] = {"pwrx", MP_TYPE_SYNTHESIZED, 4},
    [MP_DECODED_CBR] = {"cbr", MP_TYPE_SYNTHESIZED, OWN_CONFIG},
    [MP_DECODED_ERROR] = {"trace-error", MP_TYPE_SYNTHESIZED, OWN_CONFIG + 1},
};

enum mp_decoded mp_decoded_of(const struct mp_event *event)
{
    for (enum mp_decoded what = MP_DECODED_MEMORY; what < MP_DECODED_COUNT; what++)
        if (event->attr.sample_type & PERF_SAMPLE_RAW &&
            event->attr.type == decoded_events[what].type &&
            event->attr.config == decoded_events[what].config &&
            strcmp(event->name, decoded_events[what].name) == 0)
            return what;
    return MP_DECODED_NONE;
}

static void add_events(struct mp_traces *traces, unsigned wanted)
{
    struct mp_events *events = &traces->header->events;
    const bool times_differ = events->times_differ; /* no record in the file has these events */
    mp_table_each (struct mp_queue, queue, &traces->queues)
        traces->per_cpu |= queue->chunks.count && queue->cpu != MP_NO_CPU;
    uint64_t shared = EVERY_FIELD | (traces->timed ? PERF_SAMPLE_TIME : 0) |
                      (traces->per_cpu ? PERF_SAMPLE_CPU : 0);
    for (enum mp_decoded what = MP_DECODED_MEMORY; what < MP_DECODED_COUNT; what++) {
        if (!(wanted >> what & 1))
            continue;
        struct perf_event_attr attr = {.type = decoded_events[what].type,
                                       .config = decoded_events[what].config,
                                       .sample_period = 1,
                                       .sample_type = shared | decoded_events[what].fields,
                                       .exclude_kernel = traces->attr.exclude_kernel,
                                       .exclude_user = traces->attr.exclude_user};
        if (what == MP_DECODED_PTWRITE && traces->itrace.addresses)
            attr.sample_type |= ACCESS_FIELDS;
        if (what == MP_DECODED_BRANCH)
            attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
        traces->events[what] = (uint32_t)events->list.count;
        struct mp_event *event = mp_events_add(events, &attr);
        event->name = decoded_events[what].name;
        event->decoded = what;
    }
    events->times_differ = times_differ;
}

struct mp_error *mp_traces_init(struct mp_traces *traces, struct mp_header *header,
                                const struct mp_cursor *streams, size_t stream_count,
                                void (*release)(void *context), void *context)
{
    traces->header = header;
    traces->queues = MP_TABLE(struct mp_queue, 1);
    if (traces->kind == MP_TRACE_SPE)
        traces->decoder = &mp_decoder_spe;
    else if (traces->kind != MP_TRACE_PT || !traces->itrace.wanted)
        return NULL;
#ifdef MP_HAVE_LIBIPT
    else
        traces->decoder = &mp_decoder_pt;
#endif
    if (!traces->decoder) {
        return mp_error(MP_ERROR_UNSUPPORTED,
                        "this memprof was built without libipt, and cannot decode Intel PT. "
                        "Build it with that, or run memprof inject on an x86 machine.");
    }
    unsigned wanted = traces->decoder->prepare(traces);
    MP_TRY(mp_traces_index(traces, streams, stream_count, release, context));
    add_events(traces, wanted);
    return NULL;
}

void mp_traces_deinit(struct mp_traces *traces)
{
    mp_table_each (struct mp_queue, queue, &traces->queues) {
        mp_vec_deinit(&queue->chunks);
        mp_vec_deinit(&queue->cuts);
        mp_vec_deinit(&queue->places);
    }
    mp_table_deinit(&traces->queues);
    mp_schedule_deinit(&traces->schedule);
    mp_input_unmap(&traces->joined);
}

struct mp_trace_flags_text mp_trace_flags_describe(uint32_t flags)
{
    static const char *const kinds[MP_TRACED_KINDS + 1] = {
        [MP_TRACED_JUMP] = "jmp",
        [MP_TRACED_CONDITIONAL] = "jcc",
        [MP_TRACED_CALL] = "call",
        [MP_TRACED_RETURN] = "return",
        [MP_TRACED_SYSCALL] = "syscall",
        [MP_TRACED_SYSRET] = "sysret",
        [MP_TRACED_INTERRUPT] = "int",
        [MP_TRACED_IRET] = "iret",
        [MP_TRACED_ASYNC] = "async",
        [MP_TRACED_TX_BEGIN] = "tx begin",
        [MP_TRACED_TX_COMMIT] = "tx commit",
        [MP_TRACED_TX_ABORT] = "tx abrt",
        [MP_TRACED_NO_CODE] = "no code",
        [MP_TRACED_MISMATCH] = "trace and code differ",
        [MP_TRACED_BAD_PACKET] = "bad packet",
        [MP_TRACED_OVERFLOW] = "overflow",
        [MP_TRACED_GAP] = "gap",
    };
    const char *words[] = {flags & MP_TRACED_TRACE_START ? "tr strt" : NULL,
                           flags & MP_TRACED_TRACE_END ? "tr end" : NULL,
                           kinds[flags & MP_TRACED_KINDS], flags & MP_TRACED_IN_TX ? "(x)" : NULL,
                           flags & MP_TRACED_MISPREDICTED ? "miss" : NULL};
    struct mp_trace_flags_text out = {""};
    char *end = out.text;
    for (size_t i = 0; i < MP_COUNT(words); i++)
        if (words[i])
            end = stpcpy(stpcpy(end, end > out.text ? " " : ""), words[i]);
    return out;
}

/* Makes samples of the SPE records in a queue. */
#include "perfdata/trace/decoder.h"
#include "perfdata/trace/spe_packets.h"

enum { TIMESTAMPS = 1, OLD_INFO_WORDS = 2, NOT_TAKEN = 1 << 6, MISPREDICTED = 1 << 7 };

struct decoder {
    const struct mp_traces *traces;
    struct mp_queue_cursor *cursor;
    enum mp_arm_family family;
    size_t next_chunk, next_places;
    const uint8_t *start;
    struct mp_cursor packets, places;
    struct mp_spe_record record;
    bool held; /* `record` is read, but waits until the damage before it has been reported */
};

static bool is_old_info(const struct mp_traces *traces)
{
    return mp_left(&traces->info) <= (size_t)8 * OLD_INFO_WORDS;
}

static unsigned prepare(struct mp_traces *traces)
{
    const unsigned optional = 1U << MP_DECODED_BRANCH | 1U << MP_DECODED_ERROR;
    mp_traces_choose_event(traces, mp_trace_info(traces, is_old_info(traces) ? 0 : 2));
    traces->timed = traces->attr.config & TIMESTAMPS;
    traces->header->engine = "spe";
    return 1U << MP_DECODED_MEMORY | (traces->itrace.wanted & optional);
}

/* Any core may fill a per-thread buffer, so it has a family only if all cores agree. */
static enum mp_arm_family family_of(const struct mp_traces *traces, uint32_t cpu)
{
    struct mp_cursor words = traces->info;
    mp_take_array(&words, mp_trace_info(traces, 1), 8);
    enum mp_arm_family all = MP_ARM_UNKNOWN;
    size_t count = 0;
    for (; !is_old_info(traces) && mp_left(&words); count++) {
        mp_u64(&words);
        uint64_t number = mp_u64(&words);
        struct mp_cursor parameters = mp_take_array(&words, mp_u64(&words), 8);
        enum mp_arm_family family = mp_arm_family_of(mp_u64(&parameters));
        if (number == cpu)
            return family;
        all = !count || family == all ? family : MP_ARM_UNKNOWN;
    }
    const char *cpuid = traces->header->cpuid;
    return count || !cpuid ? all : mp_arm_family_of(strtoull(cpuid, NULL, 16));
}

static void *create(struct mp_queue_cursor *cursor)
{
    const struct mp_traces *traces = cursor->decoding->traces;
    struct decoder *decoder = mp_zalloc(1, sizeof(*decoder));
    *decoder = (struct decoder){traces, cursor,
                                cursor->queue->midr ? mp_arm_family_of(cursor->queue->midr)
                                                    : family_of(traces, cursor->queue->cpu)};
    return decoder;
}

static bool open_chunk(struct decoder *decoder)
{
    struct mp_queue_cursor *cursor = decoder->cursor;
    if (decoder->next_chunk == cursor->queue->chunks.count)
        return false;
    const struct mp_chunk *chunk = &cursor->queue->chunks.at[decoder->next_chunk++];
    decoder->packets = chunk->packets;
    decoder->start = chunk->start;
    decoder->next_places = chunk->first_places;
    decoder->places = (struct mp_cursor){0};
    cursor->decoding->bytes += mp_left(&chunk->packets);
    cursor->tid = chunk->tid;
    if (!decoder->traces->timed)
        mp_queue_reach(cursor, chunk->time);
    return true;
}

static struct mp_trace_place find_place(struct decoder *decoder)
{
    const struct mp_queue_cursor *cursor = decoder->cursor;
    const size_t end = (size_t)(decoder->record.end - decoder->start);
    while (mp_left(&decoder->places) ||
           decoder->next_places < cursor->queue->chunks.at[decoder->next_chunk - 1].end_places) {
        if (!mp_left(&decoder->places))
            decoder->places = cursor->queue->places.at[decoder->next_places++];
        struct mp_cursor rest = decoder->places;
        struct mp_trace_place place = {.end = mp_u32(&rest)};
        if (place.end > end)
            break;
        place.block = mp_u32(&rest);
        place.node = (int32_t)mp_u32(&rest);
        decoder->places = rest;
        if (place.end == end)
            return place;
    }
    return (struct mp_trace_place){0};
}

static bool make_sample(struct decoder *decoder)
{
    const struct mp_traces *traces = decoder->traces;
    const struct mp_spe_record *record = &decoder->record;
    struct mp_traced *sample = &decoder->cursor->sample;
    *sample = (struct mp_traced){.ip = record->ip,
                                 .period = MP_MAX(traces->attr.sample_period, 1),
                                 .context = record->context,
                                 .kernel = record->kernel};
    if (traces->timed && record->ticks)
        mp_queue_reach(decoder->cursor, mp_trace_time(&traces->clock, record->ticks));
    if (record->kind == MP_SPE_ACCESS) {
        sample->what = MP_DECODED_MEMORY;
        sample->addr = record->addr;
        sample->phys_addr = record->phys_addr;
        sample->data_src = mp_arm_source(decoder->family, &record->access);
        sample->weight = record->total;
        sample->trace.issue = record->issue;
        sample->trace.translation = record->translation;
        sample->place = find_place(decoder);
    } else if (record->kind == MP_SPE_BRANCH && !(record->access.events & NOT_TAKEN) &&
               !traces->itrace.calls && !traces->itrace.returns) {
        sample->what = MP_DECODED_BRANCH;
        sample->addr = record->target;
        sample->trace.flags = (record->conditional ? MP_TRACED_CONDITIONAL : 0) |
                              (record->access.events & MISPREDICTED ? MP_TRACED_MISPREDICTED : 0);
    }
    return traces->events[sample->what];
}

static bool step(void *context)
{
    struct decoder *decoder = context;
    const struct mp_traces *traces = decoder->traces;
    struct mp_queue_cursor *cursor = decoder->cursor;
    while (!cursor->ready) {
        struct mp_spe_damage damage = {0};
        if (!decoder->held && !mp_left(&decoder->packets) && !open_chunk(decoder))
            return false;
        if (!decoder->held)
            decoder->held = mp_spe_next(&decoder->packets, &decoder->record, &damage);
        cursor->decoding->losses.undecodable += damage.stretches;
        cursor->decoding->losses.undecodable_bytes += damage.bytes;
        if (damage.stretches && traces->events[MP_DECODED_ERROR]) {
            cursor->sample = (struct mp_traced){MP_DECODED_ERROR, .period = 1,
                                                .trace.flags = MP_TRACED_BAD_PACKET};
            cursor->ready = true;
        } else if (decoder->held) {
            decoder->held = false;
            cursor->ready = make_sample(decoder);
        }
    }
    return true;
}

const struct mp_trace_decoder mp_decoder_spe = {prepare, false, create, step, free};

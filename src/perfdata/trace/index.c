#include "perfdata/trace/index.h"

#include "perfdata/trace/decoder.h"
#include "topology/cpuset.h"

enum { MOST_QUEUES = 65536, RELEASE_STEP = 16 << 20, PADDING = 8 };

static struct mp_queue *queue_of(struct mp_traces *traces, uint32_t cpu, uint32_t tid)
{
    uint64_t key = cpu != MP_NO_CPU ? cpu : UINT64_C(1) << 32 | tid;
    if (traces->queues.count == MOST_QUEUES)
        return mp_table_find(&traces->queues, &key);
    struct mp_queue *queue = mp_table_get(&traces->queues, &key);
    queue->cpu = cpu;
    return queue;
}

static void add_chunk(struct mp_traces *traces, uint32_t cpu, struct mp_chunk chunk, size_t *last)
{
    struct mp_queue *queue = queue_of(traces, cpu, chunk.tid);
    *last = queue ? mp_table_index(&traces->queues, queue) : SIZE_MAX;
    if (!queue) {
        traces->reported.undecodable++;
        traces->reported.undecodable_bytes += mp_left(&chunk.packets);
        return;
    }
    chunk.start = chunk.packets.at;
    chunk.first_places = chunk.end_places = queue->places.count;
    mp_vec_push(&queue->chunks, chunk);
}

static void take_clock(struct mp_trace_clock *clock, struct mp_cursor body)
{
    clock->shift = mp_u64(&body);
    clock->mult = mp_u64(&body);
    clock->zero = mp_u64(&body);
    clock->cycles = mp_u64(&body);
    clock->mask = mp_u64(&body);
    mp_u8(&body);
    clock->is_short = mp_u8(&body);
}

/* Counts the losses that an AUX record reports, and notes where the trace was truncated. */
static void take_aux_record(struct mp_traces *traces, const struct mp_record *record)
{
    struct mp_cursor body = record->body;
    uint64_t offset = mp_u64(&body), size = mp_u64(&body), flags = mp_u64(&body);
    traces->reported.truncated += (flags & PERF_AUX_FLAG_TRUNCATED) != 0;
    traces->reported.partial += (flags & PERF_AUX_FLAG_PARTIAL) != 0;
    traces->reported.collisions += (flags & PERF_AUX_FLAG_COLLISION) != 0;
    if (!(flags & PERF_AUX_FLAG_TRUNCATED))
        return;
    /* Buffers may be per CPU or per thread, so mark both queues. The wrong one gets no chunks. */
    struct mp_trailer trailer = mp_record_trailer(record);
    const uint32_t cpus[] = {trailer.cpu, MP_NO_CPU};
    for (size_t i = trailer.cpu == MP_NO_CPU; i < MP_COUNT(cpus); i++) {
        struct mp_queue *queue = queue_of(traces, cpus[i], trailer.tid);
        if (queue)
            mp_vec_push(&queue->cuts, offset + size);
    }
}

struct walk {
    struct mp_traces *traces;
    struct mp_record record;
    uint64_t newest;
    size_t last_queue;
    bool in_samples;
};

static void take_record(struct walk *walk, struct mp_cursor whole)
{
    struct mp_traces *traces = walk->traces;
    struct mp_record *record = &walk->record;
    const struct mp_events *events = &traces->header->events;
    struct mp_record_header header = mp_record_header(whole.at, whole.swap);
    walk->newest = MP_MAX(walk->newest, mp_record_time(events, whole.at));
    if (header.type == PERF_RECORD_SAMPLE && !walk->in_samples)
        return;
    mp_record_parse(events, whole.at, record);
    mp_schedule_apply(&traces->schedule, record);
    struct mp_cursor body = record->body;
    const struct mp_sample *sample = &record->sample;
    if (record->type == MP_TYPE_AUXTRACE) {
        mp_take(&whole, header.size);
        mp_u64(&body);
        struct mp_chunk chunk = {whole, mp_u64(&body), walk->newest};
        mp_take(&body, 12);
        chunk.tid = mp_u32(&body);
        add_chunk(traces, mp_u32(&body), chunk, &walk->last_queue);
    } else if (record->kind == MP_RECORD_SAMPLE && mp_left(&sample->aux)) {
        add_chunk(traces, sample->cpu,
                  (struct mp_chunk){sample->aux, 0, sample->time, sample->tid, .in_sample = true},
                  &walk->last_queue);
    } else if (record->type == MP_TYPE_TIME_CONV) {
        take_clock(&traces->clock, body);
    } else if (record->type == PERF_RECORD_AUX) {
        take_aux_record(traces, record);
    } else if (record->kind == MP_RECORD_NOTE && record->note == MP_NOTE_CORE) {
        uint64_t words[2];
        mp_note_take_words(&body, words, sizeof(words));
        struct mp_queue *queue = queue_of(traces, (uint32_t)words[0], 0);
        if (queue)
            queue->midr = words[1];
    } else if (record->kind == MP_RECORD_NOTE && record->note == MP_NOTE_PLACES &&
               walk->last_queue != SIZE_MAX) {
        struct mp_queue *queue = mp_table_at(&traces->queues, walk->last_queue);
        mp_vec_push(&queue->places,
                    mp_take_array(&body, mp_u32(&body), sizeof(struct mp_trace_place)));
        queue->chunks.at[queue->chunks.count - 1].end_places = queue->places.count;
    }
}

static size_t without_zeros(struct mp_cursor packets)
{
    size_t size = mp_left(&packets);
    while (size && !packets.at[size - 1])
        size--;
    return size;
}

/* How many bytes at the start of `later` repeat the end of `earlier` (Knuth-Morris-Pratt). */
static size_t overlap_of(const uint8_t *earlier, size_t earlier_size, const uint8_t *later,
                         size_t later_size)
{
    size_t size = MP_MIN(MP_MIN(earlier_size, later_size), (size_t)UINT32_MAX), length = 0;
    MP_AUTOFREE uint32_t *border = mp_zalloc(size + 1, sizeof(*border));
    for (size_t i = 1; i < size; i++) {
        while (length && later[i] != later[length])
            length = border[length - 1];
        length += later[i] == later[length];
        border[i] = (uint32_t)length;
    }
    length = 0;
    for (const uint8_t *at = earlier + earlier_size - size; at < earlier + earlier_size; at++) {
        while (length && *at != later[length])
            length = border[length - 1];
        length += *at == later[length];
    }
    return length;
}

/* A snapshot holds the whole buffer, so it may start with the end of the previous snapshot. */
static void trim_overlap(struct mp_chunk *earlier, struct mp_cursor whole, struct mp_chunk *later)
{
    enum { LEAST_OVERLAP = 16 };
    size_t size = without_zeros(whole), zeros = mp_left(&whole) - size;
    size_t overlap = overlap_of(whole.at, size, later->packets.at, mp_left(&later->packets));
    if (overlap < LEAST_OVERLAP)
        return;
    /* Trailing zeros may be padding or the end of a payload. Those repeated are real. */
    for (; zeros && overlap < mp_left(&later->packets) && !later->packets.at[overlap]; zeros--)
        overlap++;
    earlier->packets.end -= MP_MIN(zeros, mp_left(&earlier->packets));
    mp_take(&later->packets, overlap);
    later->offset += overlap;
    later->continues = true;
}

static void link_chunks(const struct mp_traces *traces, struct mp_queue *queue)
{
    struct mp_cursor whole =
        queue->chunks.count ? queue->chunks.at[0].packets : mp_cursor("", 0, 0);
    for (size_t i = 1; i < queue->chunks.count; i++) {
        struct mp_chunk *earlier = &queue->chunks.at[i - 1], *later = earlier + 1;
        struct mp_cursor next_whole = later->packets;
        size_t size = mp_left(&earlier->packets);
        uint64_t padding = earlier->offset + size - later->offset;
        if (!traces->snapshots && !later->in_sample && padding < PADDING && padding < size) {
            earlier->packets.end -= padding;
            later->continues = true;
        } else if (traces->snapshots || later->in_sample || traces->timed) {
            trim_overlap(earlier, whole, later);
        }
        whole = next_whole;
    }
}

static int by_value(const void *a, const void *b)
{
    return MP_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void split_at_cuts(struct mp_queue *queue)
{
    __auto_type chunks = queue->chunks;
    size_t cut = 0;
    queue->chunks = (__typeof__(chunks)){0};
    mp_vec_sort(&queue->cuts, by_value);
    mp_vec_each (chunk, &chunks) {
        for (; cut < queue->cuts.count && !chunk->in_sample &&
               queue->cuts.at[cut] < chunk->offset + mp_left(&chunk->packets);
             cut++) {
            if (queue->cuts.at[cut] < chunk->offset)
                continue;
            struct mp_chunk *head = mp_vec_push(&queue->chunks, *chunk);
            head->packets = mp_take(&chunk->packets, queue->cuts.at[cut] - chunk->offset);
            chunk->offset = queue->cuts.at[cut];
            chunk->continues = false;
        }
        mp_vec_push(&queue->chunks, *chunk);
    }
    mp_vec_deinit(&chunks);
}

/* Joins each series of chunks that continue one another into one chunk, in a temporary file. */
static struct mp_error *join_chunks(struct mp_traces *traces, void (*release)(void *),
                                    void *context)
{
    MP_AUTO(mp_close) int fd = -1;
    MP_TRY(mp_spool_create(&fd));
    mp_table_each (struct mp_queue, queue, &traces->queues) {
        split_at_cuts(queue);
        mp_vec_each (chunk, &queue->chunks)
            MP_TRY(mp_spool_write(fd, chunk->packets.at, mp_left(&chunk->packets)));
        release(context);
    }
    MP_TRY(mp_input_map(&traces->joined, fd, "the joined trace"));
    struct mp_cursor all = mp_cursor(traces->joined.bytes, traces->joined.size, false);
    mp_table_each (struct mp_queue, queue, &traces->queues) {
        size_t kept = 0;
        mp_vec_each (chunk, &queue->chunks) {
            chunk->packets = mp_take(&all, mp_left(&chunk->packets));
            struct mp_chunk *last = kept ? &queue->chunks.at[kept - 1] : NULL;
            if (last && chunk->continues && last->tid == chunk->tid) {
                last->packets.end = chunk->packets.end;
                last->time = chunk->time;
            } else {
                queue->chunks.at[kept++] = *chunk;
            }
        }
        queue->chunks.count = kept;
    }
    return NULL;
}

struct mp_error *mp_traces_index(struct mp_traces *traces, const struct mp_cursor *streams,
                                 size_t stream_count, void (*release)(void *context), void *context)
{
    struct walk walk = {traces, .last_queue = SIZE_MAX};
    mp_vec_each (event, &traces->header->events.list)
        walk.in_samples |= (event->attr.sample_type & PERF_SAMPLE_AUX) != 0;
    for (size_t i = 0, bytes_read = 0; i < stream_count; i++) {
        struct mp_cursor rest = streams[i];
        for (size_t span; (span = mp_record_span(&rest));) {
            take_record(&walk, mp_take(&rest, span));
            bytes_read += span;
            if (bytes_read > RELEASE_STEP) {
                release(context);
                bytes_read = 0;
            }
        }
    }
    traces->timed &= traces->clock.mult != 0;
    mp_table_each (struct mp_queue, queue, &traces->queues)
        link_chunks(traces, queue);
    return traces->decoder->joins ? join_chunks(traces, release, context) : NULL;
}

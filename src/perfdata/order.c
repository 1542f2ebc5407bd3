#include "perfdata/order.h"

#include "perfdata/input.h"

enum { PROGRESS_STEP = 16 << 20 };

static bool before(const struct mp_run_head *a, const struct mp_run_head *b)
{
    return a->time < b->time || (a->time == b->time && a->sequence < b->sequence);
}

static void add_run(struct mp_order *order, struct mp_run_head run)
{
    if (run.at == run.end)
        return;
    run.sequence = order->runs++;
    mp_vec_extend(&order->heap, 1);
    struct mp_run_head *heap = order->heap.at;
    size_t at = order->heap.count - 1;
    for (; at && before(&run, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = run;
}

static void replace_top(struct mp_order *order, struct mp_run_head run)
{
    struct mp_run_head *heap = order->heap.at;
    size_t at = 0, count = order->heap.count;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && before(&heap[child + 1], &heap[child]);
        if (!before(&heap[child], &run))
            break;
        heap[at] = heap[child];
    }
    heap[at] = run;
}

static inline void count_progress(struct mp_order *order, size_t bytes)
{
    order->touched += bytes;
    if (order->touched >= PROGRESS_STEP && order->progress) {
        order->progress(order->context, order->touched);
        order->touched = 0;
    }
}

/* Like mp_record_time(), with the common case of a sample handled inline. */
static inline uint64_t time_of(const struct mp_events *events, const uint8_t *record)
{
    struct mp_record_header header = mp_record_header(record, events->swap);
    size_t offset = events->list.count ? events->list.at[0].sample_time : 0;
    if (header.type == PERF_RECORD_SAMPLE && !events->times_differ && offset &&
        offset + 8 <= header.size)
        return mp_word_at(record + offset, events->swap);
    return mp_record_time(events, record);
}

static inline size_t span_of(const struct mp_cursor *records)
{
    if (mp_left(records) >= MP_RECORD_HEADER_SIZE) {
        struct mp_record_header header = mp_record_header(records->at, records->swap);
        if (header.type < MP_TYPE_ATTR && header.size >= sizeof(header) &&
            header.size <= mp_left(records))
            return header.size;
    }
    return mp_record_span(records);
}

/* Finds the runs up to the end of a round or of the stream. Returns true if a round ended. */
static bool scan_round(struct mp_order *order)
{
    struct mp_cursor rest = order->unread;
    struct mp_run_head run = {.time = order->last_time, .at = rest.at};
    uint64_t last = order->last_time, newest = order->newest;
    bool round = false;
    for (size_t span; !round && (span = span_of(&rest)); rest.at += span) {
        uint64_t time = time_of(order->events, rest.at);
        if (time && (time < last || rest.at == run.at)) {
            run.end = rest.at;
            add_run(order, run);
            run = (struct mp_run_head){.time = time, .at = rest.at};
        }
        last = time ? time : last;
        newest = MP_MAX(newest, last);
        round = order->stream_count == 1 && !order->ignores_rounds &&
                mp_record_header(rest.at, rest.swap).type == MP_TYPE_FINISHED_ROUND;
        count_progress(order, span);
    }
    run.end = rest.at;
    add_run(order, run);
    order->unread = rest;
    order->last_time = last;
    order->newest = newest;
    return round;
}

static void scan(struct mp_order *order)
{
    /* The end of a round promises only that no later record is older than the previous round. */
    order->limit = order->newest;
    while (!scan_round(order)) {
        order->bytes_left_over += mp_left(&order->unread);
        if (order->next_stream == order->stream_count) {
            order->limit = UINT64_MAX;
            order->scanned = true;
            return;
        }
        order->unread = order->streams[order->next_stream++];
        order->last_time = 0;
    }
}

const uint8_t *mp_order_next(struct mp_order *order)
{
    while (!order->heap.count || order->heap.at[0].time > order->limit) {
        if (order->scanned)
            return NULL;
        scan(order);
    }
    struct mp_run_head run = order->heap.at[0];
    const uint8_t *record = run.at;
    size_t span = span_of(&(struct mp_cursor){run.at, run.end, order->events->swap, false});
    if (!span) /* the file has changed since the run was found */
        return NULL;
    run.at += span;
    count_progress(order, span);
    if (run.at < run.end) {
        uint64_t time = time_of(order->events, run.at);
        run.time = MP_MAX(run.time, time);
        __builtin_prefetch(run.at + 512);
    } else {
        run = order->heap.at[--order->heap.count];
    }
    replace_top(order, run);
    return record;
}

void mp_order_deinit(struct mp_order *order)
{
    mp_vec_deinit(&order->heap);
}

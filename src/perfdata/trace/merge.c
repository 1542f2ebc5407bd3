#include "perfdata/trace/merge.h"

void mp_trace_merge_init(struct mp_trace_merge *merge, const struct mp_traces *traces,
                         struct mp_code_source code)
{
    *merge = (struct mp_trace_merge){{traces, code, traces->reported}};
    mp_table_each (const struct mp_queue, queue, &traces->queues)
        if (queue->chunks.count)
            mp_vec_push(&merge->cursors, {queue, &merge->decoding});
    mp_vec_each (cursor, &merge->cursors) {
        cursor->decoder = traces->decoder->create(cursor);
        mp_vec_push(&merge->heap, cursor);
    }
}

void mp_trace_merge_deinit(struct mp_trace_merge *merge)
{
    mp_vec_each (cursor, &merge->cursors)
        merge->decoding.traces->decoder->destroy(cursor->decoder);
    mp_vec_deinit(&merge->cursors);
    mp_vec_deinit(&merge->heap);
}

static bool before(const struct mp_queue_cursor *a, const struct mp_queue_cursor *b)
{
    return a->time < b->time || (a->time == b->time && a < b);
}

static void replace_top(struct mp_trace_merge *merge, struct mp_queue_cursor *cursor)
{
    struct mp_queue_cursor **heap = merge->heap.at;
    size_t at = 0, count = merge->heap.count;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && before(heap[child + 1], heap[child]);
        if (!before(heap[child], cursor))
            break;
        heap[at] = heap[child];
    }
    heap[at] = cursor;
}

/* Makes a branch stack of one entry, so that the sort keys for branches work on a trace too. */
static struct mp_cursor branch_stack(struct mp_trace_merge *merge, const struct mp_traced *branch)
{
    uint32_t flags = branch->trace.flags;
    bool has_prediction = merge->decoding.traces->kind == MP_TRACE_SPE;
    merge->branch =
        (struct perf_branch_entry){.from = branch->ip,
                                   .to = branch->addr,
                                   .mispred = (flags & MP_TRACED_MISPREDICTED) != 0,
                                   .predicted = has_prediction && !(flags & MP_TRACED_MISPREDICTED),
                                   .in_tx = (flags & MP_TRACED_IN_TX) != 0,
                                   .abort = (flags & MP_TRACED_KINDS) == MP_TRACED_TX_ABORT};
    return mp_cursor(&merge->branch, sizeof(merge->branch), false);
}

static void fill_record(struct mp_trace_merge *merge, struct mp_queue_cursor *cursor,
                        struct mp_record *record)
{
    const struct mp_traces *traces = merge->decoding.traces;
    const struct mp_traced *traced = &cursor->sample;
    struct mp_sample *sample = &record->sample;
    /* No event in the file has this sample type, so the parser will clear the sample next time. */
    if (record->sample_type != UINT64_MAX)
        *sample = (struct mp_sample){0};
    record->sample_type = UINT64_MAX;
    struct mp_who thread = mp_queue_thread(cursor, traced->context);
    sample->pid = thread.pid;
    sample->tid = thread.tid;
    sample->cpu = cursor->queue->cpu;
    sample->time = traces->timed ? cursor->time : 0;
    sample->event = traces->events[traced->what];
    sample->misc = PERF_RECORD_MISC_EXACT_IP |
                   (traced->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    sample->ip = traced->ip;
    sample->addr = traced->addr;
    sample->phys_addr = traced->phys_addr;
    sample->data_src = traced->data_src;
    sample->period = traced->period;
    sample->weight = traced->weight;
    sample->trace = traced->trace;
    sample->extra.block = traced->place.block;
    sample->extra.node = (int16_t)(traced->place.end ? traced->place.node : -1);
    sample->branches =
        traced->what == MP_DECODED_BRANCH ? branch_stack(merge, traced) : (struct mp_cursor){0};
    record->kind = MP_RECORD_SAMPLE;
    record->type = PERF_RECORD_SAMPLE;
    record->misc = sample->misc;
    record->time = sample->time;
    record->event = &traces->header->events.list.at[sample->event];
    record->start = NULL;
    record->body = (struct mp_cursor){0};
}

bool mp_trace_merge_next(struct mp_trace_merge *merge, uint64_t limit, struct mp_record *record)
{
    while (merge->heap.count && (merge->heap.at[0]->time < limit || limit == UINT64_MAX)) {
        struct mp_queue_cursor *cursor = merge->heap.at[0];
        if (cursor->ready) {
            cursor->ready = false;
            fill_record(merge, cursor, record);
            return true;
        }
        if (!merge->decoding.traces->decoder->step(cursor->decoder))
            cursor = merge->heap.at[--merge->heap.count];
        replace_top(merge, cursor);
    }
    return false;
}

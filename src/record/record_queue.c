#include "record/record_queue.h"

struct position {
    uint64_t time;
    size_t offset;
};

static int by_time(const void *left, const void *right)
{
    const struct position *a = left, *b = right;
    return a->time != b->time ? MP_COMPARE(a->time, b->time) : MP_COMPARE(a->offset, b->offset);
}

void mp_record_queue_deinit(struct mp_record_queue *queue)
{
    mp_vec_deinit(&queue->pending);
    mp_vec_deinit(&queue->spare);
}

void mp_record_queue_drain(struct mp_record_queue *queue, const struct mp_events *events,
                           uint64_t horizon, mp_record_handler *handle, void *context)
{
    const mp_bytes batch = queue->pending;
    queue->pending = queue->spare;
    queue->pending.count = 0;
    queue->spare = batch;

    MP_AUTOVEC MP_VEC(struct position) order = {0};
    for (size_t offset = 0, size; offset + MP_RECORD_HEADER_SIZE <= batch.count; offset += size) {
        size = mp_record_header(batch.at + offset, false).size;
        if (size < MP_RECORD_HEADER_SIZE || size > batch.count - offset)
            break;
        mp_vec_push(&order, {mp_record_time(events, batch.at + offset), offset});
    }
    mp_vec_sort(&order, by_time);

    struct mp_record record = {0};
    mp_vec_each (position, &order) {
        const uint8_t *bytes = batch.at + position->offset;
        if (position->time > horizon) {
            mp_put(&queue->pending, bytes, mp_record_header(bytes, false).size);
            continue;
        }
        mp_record_parse(events, bytes, &record);
        handle(context, bytes, &record);
    }
}

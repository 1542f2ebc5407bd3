/* Puts the records of a source's buffers in time order, and holds back those that are too new. */
#pragma once

#include "record/source.h"

/* A zeroed queue is empty and ready. */
struct mp_record_queue {
    mp_bytes pending; /* append whole records here, in any order */
    mp_bytes spare;   /* the memory of the last batch, to be used again */
};

void mp_record_queue_deinit(struct mp_record_queue *queue);

/* Parses and hands over the records up to `horizon`. Those of equal time keep their order. */
void mp_record_queue_drain(struct mp_record_queue *queue, const struct mp_events *events,
                           uint64_t horizon, mp_record_handler *handle, void *context);

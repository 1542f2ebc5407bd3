/* Copies what is new in the heap hook's log out of a running process. */
#pragma once

#include "base/vec.h"
#include "heaphook/ledger.h"

/* Where a ledger lies. */
struct mp_remote_ledger {
    uint32_t pid;
    uint32_t tid; /* another of its threads, to read through if the first has ended; or 0 */
    uint64_t address;
};

/* Reads `size` bytes from this offset in a struct mp_ledger. */
bool mp_ledger_read(const struct mp_remote_ledger *ledger, size_t offset, void *to, size_t size);

/* The events that one look found. They all happened between `from` and `until`. */
struct mp_log_batch {
    struct mp_log_batch *next;
    uint64_t from, until;
    uint64_t resume_at; /* the first chunk of a lap, before which no later event lies */
    /* NULL, unless events were lost: then whether each tile mark may stand for one of them. */
    bool *lost_tiles;
    /* In each, `used` counts the words that earlier batches had, and the new ones end at a 0. */
    MP_VEC(struct mp_log_chunk) chunks;
};

/* Frees a batch, and gives the next. */
struct mp_log_batch *mp_log_batch_destroy(struct mp_log_batch *batch);

struct mp_open_chunk {
    uint64_t number;
    uint16_t words_read;
};

/* To start, set `ledger`, `looked_at` to a time before the first event, and `next_chunk`. */
struct mp_log_reader {
    struct mp_remote_ledger ledger;
    uint64_t token;      /* the ledger's, once it is known */
    uint64_t looked_at;  /* every event before this time has been read, or counted as lost */
    uint64_t next_chunk; /* the first number that no look has seen; 1 in a new ledger */
    MP_VEC(struct mp_open_chunk) open; /* those that may still grow */
};

void mp_log_reader_deinit(struct mp_log_reader *reader);

/*
 * Looks at the log, and sets `batch` to what is new, or to NULL. If there are more than `most` new
 * chunks, they are counted as lost. Fails if the process has ended or runs another program.
 */
bool mp_log_read(struct mp_log_reader *reader, uint64_t most, struct mp_log_batch **batch);

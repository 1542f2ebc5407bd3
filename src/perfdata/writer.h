/* Writes a recording that perf can read too, and that stays readable if it is never finished. */
#pragma once

#include "perfdata/header.h"

struct mp_writer {
    mp_bytes records; /* append whole records here */
    uint64_t size;    /* of the output so far */

    int fd;
    const char *name;
    const struct mp_header *header;
    bool pipe;
    uint64_t data_start;
    mp_bytes traces; /* the file offset and size of each AUXTRACE record */
    struct ZSTD_CCtx_s *compressor;
    int level;
};

/*
 * Writes the head of the file. The caller keeps `fd`, `name` and `header`, and may add build-ids
 * to the header until the end. A `level` of 0 does not compress.
 */
struct mp_error *mp_writer_init(struct mp_writer *writer, int fd, const char *name, bool pipe,
                                int level, const struct mp_header *header);

/* Packets from an AUX area. */
struct mp_trace_piece {
    mp_bytes bytes;
    uint64_t offset;    /* the position in everything that was ever written to the area */
    uint64_t reference; /* the trace's counter when they were taken */
    uint32_t buffer, tid, cpu;
};

/* Flushes the records so far, and writes the piece after them. It is never compressed. */
struct mp_error *mp_writer_put_trace(struct mp_writer *writer, const struct mp_trace_piece *piece);

/* Writes out the records so far, as a round. */
struct mp_error *mp_writer_flush(struct mp_writer *writer);
/* Writes them uncompressed, for records that a reader needs before it can unpack. */
struct mp_error *mp_writer_flush_plain(struct mp_writer *writer);
struct mp_error *mp_writer_finish(struct mp_writer *writer);
void mp_writer_deinit(struct mp_writer *writer);

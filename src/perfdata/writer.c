#include "perfdata/writer.h"

#include "base/file.h"
#include "perfdata/notes.h"

#include <unistd.h>
#include <zstd.h>

enum { ATTR_ENTRY_SIZE = MP_ATTR_SIZE + 16, FEATURES_WRITTEN = 32 };
/* perf sizes its buffer for one decompressed record by the figure in the COMPRESSED feature. */
enum { COMPRESSION_CHUNK = 48 << 10, DECOMPRESSION_BUFFER = 512 << 10 };

static struct mp_error *failure(const struct mp_writer *writer)
{
    return mp_error(MP_ERROR_SYSTEM,
                    "cannot write to %s: %m. What was written can still be reported. %s",
                    writer->name, mp_write_remedy("Make room, or choose another place with -o."));
}

static struct mp_error *emit(struct mp_writer *writer, const mp_bytes *bytes)
{
    writer->size += bytes->count;
    return mp_write_all(writer->fd, bytes->at, bytes->count) ? NULL : failure(writer);
}

static bool put_feature(mp_bytes *out, const struct mp_writer *writer, unsigned feature)
{
    size_t start = out->count;
    if (feature == MP_FEATURE_COMPRESSED && writer->level)
        mp_put(out, (uint32_t[]){0, 1, (uint32_t)writer->level, 1, DECOMPRESSION_BUFFER}, 20);
    else if (feature == MP_FEATURE_AUXTRACE && writer->traces.count) {
        mp_put_u64(out, writer->traces.count / 16);
        mp_put(out, writer->traces.at, writer->traces.count);
    } else if (!mp_feature_write(out, writer->header, feature))
        out->count = start;
    return out->count > start;
}

static void put_file_header(mp_bytes *out, const struct mp_writer *writer, uint64_t data_size,
                            uint64_t features)
{
    uint64_t events = writer->header->events.list.count;
    uint64_t words[MP_FILE_HEADER_SIZE / 8] = {MP_FILE_MAGIC,
                                               MP_FILE_HEADER_SIZE,
                                               ATTR_ENTRY_SIZE,
                                               writer->data_start - ATTR_ENTRY_SIZE * events,
                                               ATTR_ENTRY_SIZE * events,
                                               writer->data_start,
                                               data_size,
                                               [9] = features};
    mp_put(out, words, sizeof(words));
}

static void put_file_head(mp_bytes *out, struct mp_writer *writer)
{
    const struct mp_events *events = &writer->header->events;
    MP_AUTOVEC mp_bytes ids = {0};
    MP_AUTOVEC mp_bytes attrs = {0};
    for (size_t i = 0; i < events->list.count; i++) {
        mp_attr_write(&attrs, &events->list.at[i].attr);
        mp_put_u64(&attrs, MP_FILE_HEADER_SIZE + ids.count);
        mp_put_u64(&attrs, 8 * mp_ids_write(&ids, events, i));
    }
    writer->data_start = MP_FILE_HEADER_SIZE + ids.count + attrs.count;
    put_file_header(out, writer, 0, 0);
    mp_put(out, ids.at, ids.count);
    mp_put(out, attrs.at, attrs.count);
}

static void put_pipe_head(mp_bytes *out, const struct mp_events *events)
{
    mp_put(out, (uint64_t[]){MP_FILE_MAGIC, MP_PIPE_HEADER_SIZE}, MP_PIPE_HEADER_SIZE);
    for (size_t i = 0; i < events->list.count; i++) {
        size_t start = mp_record_begin(out, MP_TYPE_ATTR, 0);
        mp_attr_write(out, &events->list.at[i].attr);
        mp_ids_write(out, events, i);
        mp_record_end(out, start);
    }
}

static void put_early_features(mp_bytes *out, const struct mp_writer *writer)
{
    for (unsigned feature = MP_FEATURE_HOSTNAME; feature < FEATURES_WRITTEN; feature++) {
        size_t start = writer->pipe ? mp_record_begin(out, MP_TYPE_FEATURE, 0)
                                    : mp_note_begin(out, MP_NOTE_FEATURE, 0);
        mp_put_u64(out, feature);
        bool present = put_feature(out, writer, feature);
        size_t size = out->count - start;
        mp_record_end(out, start);
        if (!present || out->count == start) {
            out->count = start;
        } else if (writer->pipe) { /* perf would take padding for more of the section */
            out->count = start + size;
            memcpy(out->at + start + offsetof(struct mp_record_header, size),
                   &(uint16_t){(uint16_t)size}, 2);
        }
    }
}

struct mp_error *mp_writer_init(struct mp_writer *writer, int fd, const char *name, bool pipe,
                                int level, const struct mp_header *header)
{
    *writer =
        (struct mp_writer){.fd = fd, .name = name, .header = header, .pipe = pipe, .level = level};
    if (level) {
        writer->compressor = ZSTD_createCCtx();
        if (!writer->compressor)
            mp_out_of_memory();
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, level);
    }
    MP_AUTOVEC mp_bytes head = {0};
    if (pipe)
        put_pipe_head(&head, &header->events);
    else
        put_file_head(&head, writer);
    put_early_features(&head, writer);
    mp_vec_each (distance, &header->topology.distances)
        mp_note_write(&head, MP_NOTE_DISTANCE, 0, distance, sizeof(*distance));
    if (header->engine) {
        size_t start = mp_note_begin(&head, MP_NOTE_ENGINE, 0);
        mp_put_padded(&head, header->engine);
        mp_record_end(&head, start);
    }
    return emit(writer, &head);
}

static void compress(struct mp_writer *writer)
{
    mp_bytes packed = {0};
    for (size_t done = 0; done < writer->records.count; done += COMPRESSION_CHUNK) {
        ZSTD_inBuffer in = {writer->records.at + done,
                            MP_MIN(writer->records.count - done, COMPRESSION_CHUNK), 0};
        uint8_t buffer[MP_RECORD_LIMIT - MP_RECORD_HEADER_SIZE];
        ZSTD_outBuffer out = {buffer, sizeof(buffer), 0};
        if (ZSTD_compressStream2(writer->compressor, &out, &in, ZSTD_e_flush) != 0)
            mp_out_of_memory(); /* the buffer has room for the worst case */
        /* This one kind of record is not padded. */
        struct mp_record_header header = {MP_TYPE_COMPRESSED, 0,
                                          (uint16_t)(out.pos + sizeof(header))};
        mp_put(&packed, &header, sizeof(header));
        mp_put(&packed, buffer, out.pos);
    }
    mp_vec_deinit(&writer->records);
    writer->records = packed;
}

struct mp_error *mp_writer_flush(struct mp_writer *writer)
{
    if (!writer->records.count)
        return NULL;
    if (writer->compressor)
        compress(writer);
    mp_record_end(&writer->records, mp_record_begin(&writer->records, MP_TYPE_FINISHED_ROUND, 0));
    return mp_writer_flush_plain(writer);
}

struct mp_error *mp_writer_flush_plain(struct mp_writer *writer)
{
    struct mp_error *error = emit(writer, &writer->records);
    writer->records.count = 0;
    return error;
}

struct mp_error *mp_writer_put_trace(struct mp_writer *writer, const struct mp_trace_piece *piece)
{
    MP_TRY(mp_writer_flush(writer));
    MP_AUTOVEC mp_bytes out = {0};
    size_t padding = -piece->bytes.count % 8, start = mp_record_begin(&out, MP_TYPE_AUXTRACE, 0);
    mp_put(&out, (uint64_t[]){piece->bytes.count + padding, piece->offset, piece->reference}, 24);
    mp_put(&out, (uint32_t[]){piece->buffer, piece->tid, piece->cpu, 0}, 16);
    mp_record_end(&out, start);
    mp_put(&writer->traces, (uint64_t[]){writer->size, out.count}, 16);
    MP_TRY(emit(writer, &out));
    MP_TRY(emit(writer, &piece->bytes));
    return emit(writer, &(mp_bytes){(uint8_t[8]){0}, padding});
}

struct mp_error *mp_writer_finish(struct mp_writer *writer)
{
    MP_TRY(mp_writer_flush(writer));
    if (writer->pipe)
        return NULL;
    MP_AUTOVEC mp_bytes sections = {0};
    uint64_t features = 0, table[FEATURES_WRITTEN][2], data_end = writer->size;
    size_t count = 0;
    for (unsigned feature = 0; feature < FEATURES_WRITTEN; feature++) {
        size_t start = sections.count;
        if (put_feature(&sections, writer, feature)) {
            features |= UINT64_C(1) << feature;
            table[count][0] = start;
            table[count++][1] = sections.count - start;
        }
    }
    MP_AUTOVEC mp_bytes out = {0};
    for (size_t i = 0; i < count; i++)
        mp_put(&out, (uint64_t[]){data_end + 16 * count + table[i][0], table[i][1]}, 16);
    mp_put(&out, sections.at, sections.count);
    MP_TRY(emit(writer, &out));
    out.count = 0;
    put_file_header(&out, writer, data_end - writer->data_start, features);
    return pwrite(writer->fd, out.at, out.count, 0) == (ssize_t)out.count ? NULL : failure(writer);
}

void mp_writer_deinit(struct mp_writer *writer)
{
    mp_vec_deinit(&writer->records);
    mp_vec_deinit(&writer->traces);
    ZSTD_freeCCtx(writer->compressor);
}

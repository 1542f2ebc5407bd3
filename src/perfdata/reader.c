#include "perfdata/reader.h"

#include "base/file.h"
#include "perfdata/notes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_EVENTS = 65536, MAX_WARNINGS = 64, RELEASE_STEP = 16 << 20 };

void mp_reader_warn(struct mp_reader *reader, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (reader->warnings.count == MAX_WARNINGS)
        return;
    const char *warning = mp_intern(&reader->header.strings, text);
    mp_vec_each (earlier, &reader->warnings)
        if (*earlier == warning)
            return;
    mp_vec_push(&reader->warnings, warning);
}

static struct mp_error *damaged(const struct mp_reader *reader, const char *part)
{
    return mp_error(MP_ERROR_FORMAT, "%s is damaged: %s. Copy or record it again.", reader->name,
                    part);
}

static struct mp_cursor section_at(struct mp_cursor file, uint64_t offset, uint64_t size)
{
    mp_take(&file, offset);
    return mp_take(&file, size);
}

static struct mp_cursor take_section(struct mp_cursor file, struct mp_cursor *table)
{
    uint64_t offset = mp_u64(table), size = mp_u64(table);
    struct mp_cursor section = section_at(file, offset, size);
    section.failed |= table->failed;
    return section;
}

static void add_event(struct mp_events *events, struct perf_event_attr attr, struct mp_cursor ids)
{
    mp_events_add(events, &attr);
    while (mp_left(&ids) >= 8)
        mp_events_add_id(events, mp_u64(&ids), events->list.count - 1);
}

static struct mp_error *read_attrs(struct mp_reader *reader, struct mp_cursor file,
                                   struct mp_cursor attrs, uint64_t entry_size)
{
    if (attrs.failed || entry_size < PERF_ATTR_SIZE_VER0 + 16 ||
        mp_left(&attrs) / entry_size > MAX_EVENTS)
        return damaged(reader, "its list of events is missing");
    size_t id_bytes = 0;
    while (mp_left(&attrs) >= entry_size) {
        struct mp_cursor bytes = mp_take(&attrs, entry_size - 16);
        struct perf_event_attr attr = mp_attr_parse(&bytes);
        struct mp_cursor ids = take_section(file, &attrs);
        id_bytes += mp_left(&ids);
        if (bytes.failed || ids.failed || id_bytes > mp_left(&file))
            return damaged(reader, "an event's description is cut short");
        add_event(&reader->header.events, attr, ids);
    }
    return NULL;
}

static bool has_feature(const struct mp_reader *reader, enum mp_feature feature)
{
    return reader->header.features_read >> feature & 1;
}

static void read_feature(struct mp_reader *reader, uint64_t feature, struct mp_cursor section)
{
    if (!mp_feature_parse(&reader->header, feature, section))
        mp_reader_warn(reader, "header section %u is damaged, and was read only in part.",
                       (unsigned)feature);
}

static void read_features(struct mp_reader *reader, struct mp_cursor file, struct mp_cursor bitmap,
                          struct mp_cursor table)
{
    uint64_t present = mp_u64(&bitmap); /* no feature that we read lies beyond the first word */
    /* A 32-bit big-endian writer stores the bitmap as 32-bit words. Most bits are in the first. */
    if (file.swap && __builtin_popcountll(present >> 32) > __builtin_popcount((uint32_t)present))
        present = present << 32 | present >> 32;
    if (mp_left(&table) < 16 * (size_t)__builtin_popcountll(present)) {
        reader->cut = true;
        return;
    }
    for (; present; present &= present - 1) {
        struct mp_cursor section = take_section(file, &table);
        reader->cut |= section.failed;
        if (!section.failed) /* else its early copy among the records may still serve */
            read_feature(reader, (uint64_t)__builtin_ctzll(present), section);
    }
}

static struct mp_error *read_file_header(struct mp_reader *reader, struct mp_cursor file,
                                         struct mp_cursor head, struct mp_cursor *records)
{
    uint64_t entry_size = mp_u64(&head);
    struct mp_cursor attrs = take_section(file, &head);
    uint64_t data_start = mp_u64(&head), data_size = mp_u64(&head);
    mp_take(&head, 16);
    if (head.failed || data_start > mp_left(&file))
        return damaged(reader, "it ends within its header");
    MP_TRY(read_attrs(reader, file, attrs, entry_size));
    struct mp_cursor rest = section_at(file, data_start, mp_left(&file) - data_start);
    *records = rest;
    if (!data_size) {
        mp_reader_warn(reader,
                       "the recording was never finished. Every whole record in it is used.");
    } else if (data_size > mp_left(&rest)) {
        reader->cut = true;
    } else {
        *records = mp_take(&rest, data_size);
        read_features(reader, file, head, rest);
    }
    return NULL;
}

static void read_head_record(struct mp_reader *reader, struct mp_record *record)
{
    struct mp_header *header = &reader->header;
    struct mp_cursor *body = &record->body;
    uint32_t note = record->kind == MP_RECORD_NOTE ? record->note : 0;
    if (record->type == MP_TYPE_ATTR && header->events.list.count < MAX_EVENTS) {
        struct perf_event_attr attr = mp_attr_parse(body);
        if (!body->failed)
            add_event(&header->events, attr, *body);
    } else if (record->type == MP_TYPE_FEATURE || note == MP_NOTE_FEATURE) {
        uint64_t feature = mp_u64(body);
        read_feature(reader, feature, *body);
    } else if (note == MP_NOTE_DISTANCE && header->topology.distances.count < 4096) {
        mp_note_take_words(body, mp_vec_extend(&header->topology.distances, 1),
                           sizeof(struct mp_node_distance));
    } else if (note == MP_NOTE_ENGINE) {
        const char *name = mp_take_text(body);
        header->engine = name ? mp_intern(&header->strings, name) : NULL;
        header->ours = true;
    } else if (record->type == MP_TYPE_AUXTRACE_INFO) {
        reader->traces.kind = mp_u32(body);
        mp_u32(body);
        reader->traces.info = *body;
    } else if (record->type == MP_TYPE_EVENT_UPDATE && mp_u64(body) == 2 /* its name */) {
        struct mp_event *event = mp_events_by_id(&header->events, mp_u64(body));
        const char *name = mp_take_text(body);
        if (event && name && !event->name)
            event->name = mp_intern(&header->strings, name);
    }
}

/* Takes what describes the recording from its records. Stops at a compressed one, and says so. */
static bool read_head_records(struct mp_reader *reader, struct mp_cursor *records, bool to_the_end)
{
    struct mp_record record = {0};
    for (size_t span; (span = mp_record_span(records)); mp_take(records, span)) {
        uint32_t type = mp_record_header(records->at, records->swap).type;
        if (type == MP_TYPE_COMPRESSED || type == MP_TYPE_COMPRESSED2)
            return true;
        if (type == PERF_RECORD_SAMPLE && !to_the_end)
            break;
        if (type >= MP_TYPE_ATTR) {
            mp_record_parse(&reader->header.events, records->at, &record);
            read_head_record(reader, &record);
        }
    }
    return false;
}

static struct mp_error *add_stream(struct mp_reader *reader, struct mp_cursor records, bool pipe)
{
    struct mp_cursor rest = records;
    if (read_head_records(reader, &rest, pipe || has_feature(reader, MP_FEATURE_COMPRESSED))) {
        struct mp_input *plain = mp_vec_push(&reader->inputs, {0});
        size_t done = (size_t)(rest.at - records.at);
        bool stopped = false;
        MP_TRY(mp_input_unpack(plain, records, &stopped));
        reader->cut |= stopped;
        rest = records = mp_cursor(plain->bytes, plain->size, records.swap);
        mp_take(&rest, done);
        read_head_records(reader, &rest, pipe);
    }
    mp_vec_each (input, &reader->inputs)
        mp_input_release(input);
    mp_vec_push(&reader->streams, records);
    reader->size += mp_left(&records);
    return NULL;
}

static struct mp_error *map_file(struct mp_reader *reader, const char *path, struct mp_cursor *file)
{
    MP_AUTO(mp_close) int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(0);
    if (fd < 0)
        return mp_error(
            MP_ERROR_SYSTEM, "cannot open %s: %m. %s", path,
            errno == EACCES
                ? "Ask its owner to make it readable."
                : "Name a recording with -i FILE, or make one: memprof record -- COMMAND");
    if (isatty(fd))
        return mp_error(MP_ERROR_USAGE,
                        "%s is a terminal. Pipe a recording in, or name a file with -i.",
                        reader->name);
    struct mp_input *input = mp_vec_push(&reader->inputs, {0});
    MP_TRY(mp_input_map(input, fd, reader->name));
    *file = mp_cursor(input->bytes, input->size, reader->header.events.swap);
    return NULL;
}

static struct mp_error *read_main_file(struct mp_reader *reader, const char *path)
{
    struct mp_cursor file = {0}, records;
    MP_TRY(map_file(reader, path, &file));
    struct mp_cursor head = file;
    uint64_t magic = mp_u64(&head);
    head.swap = file.swap = reader->header.events.swap = magic == __builtin_bswap64(MP_FILE_MAGIC);
    if (magic != MP_FILE_MAGIC && !file.swap)
        return mp_error(MP_ERROR_FORMAT,
                        "%s is not a recording: it %s. Give a file that memprof record or perf "
                        "record wrote.",
                        reader->name, mp_left(&file) ? "does not begin with PERFILE2" : "is empty");
    bool pipe = mp_u64(&head) == MP_PIPE_HEADER_SIZE;
    records = head;
    if (!pipe)
        MP_TRY(read_file_header(reader, file, head, &records));
    return add_stream(reader, records, pipe);
}

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static int is_part(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return mp_starts_with(name, "data.") && name[5] && !name[5 + strspn(name + 5, "0123456789")];
}

static struct mp_error *read_part(struct mp_reader *reader, const char *directory, const char *name)
{
    MP_AUTOFREE char *path = mp_format("%s/%s", directory, name);
    struct mp_cursor records = {0};
    if (!is_regular(path)) {
        mp_reader_warn(reader, "%s is no regular file, and was left out.", path);
        return NULL;
    }
    MP_TRY(map_file(reader, path, &records));
    return add_stream(reader, records, false);
}

static struct mp_error *read_directory(struct mp_reader *reader, const char *path)
{
    MP_AUTOFREE char *main_file = mp_format("%s/data", path);
    if (!is_regular(main_file))
        return mp_error(MP_ERROR_FORMAT,
                        "%s is a directory, and no recording. Name a file with -i.", path);
    MP_TRY(read_main_file(reader, main_file));
    MP_AUTOFREE struct dirent **parts = NULL;
    int count = scandir(path, &parts, is_part, versionsort);
    if (count < 0)
        return mp_error(MP_ERROR_SYSTEM, "cannot list %s: %m.", path);
    if (count && strtol(parts[count - 1]->d_name + 5, NULL, 10) >= count)
        mp_reader_warn(reader, "some of the files data.N are missing from %s.", path);
    struct mp_error *error = NULL;
    for (int i = 0; i < count; i++) {
        error = error ? error : read_part(reader, path, parts[i]->d_name);
        free(parts[i]);
    }
    return error;
}

static void release(void *context)
{
    struct mp_reader *reader = context;
    mp_vec_each (input, &reader->inputs)
        mp_input_release(input);
    mp_input_release(&reader->traces.joined);
}

struct mp_error *mp_reader_init(struct mp_reader *reader, const char *path,
                                const struct mp_itrace *itrace)
{
    bool standard = strcmp(path, "-") == 0;
    *reader =
        (struct mp_reader){.name = standard ? "standard input" : path, .traces.itrace = *itrace};
    struct stat status;
    bool directory = !standard && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    MP_TRY(directory ? read_directory(reader, path) : read_main_file(reader, path));
    if (!reader->header.events.list.count)
        return damaged(reader, "it describes no event");
    if (!directory && has_feature(reader, MP_FEATURE_DIR_FORMAT))
        mp_reader_warn(reader, "%s is only the head of a recording. Name its directory with -i.",
                       reader->name);
    mp_header_complete(&reader->header);
    mp_vec_each (event, &reader->header.events.list)
        event->decoded = mp_decoded_of(event);
    MP_TRY(mp_traces_init(&reader->traces, &reader->header, reader->streams.at,
                          reader->streams.count, release, reader));
    mp_reader_rewind(reader);
    return NULL;
}

void mp_reader_deinit(struct mp_reader *reader)
{
    mp_traces_deinit(&reader->traces);
    mp_vec_each (input, &reader->inputs)
        mp_input_unmap(input);
    mp_vec_deinit(&reader->inputs);
    mp_vec_deinit(&reader->streams);
    mp_vec_deinit(&reader->warnings);
    mp_order_deinit(&reader->order);
    mp_header_deinit(&reader->header);
}

static void on_progress(void *context, size_t bytes)
{
    struct mp_reader *reader = context;
    release(reader);
    reader->touched += bytes;
    /* Each record is touched twice: to find its run, and to hand it over. */
    if (reader->progress)
        reader->progress((double)reader->touched / 2 / (double)reader->size);
}

void mp_reader_rewind(struct mp_reader *reader)
{
    mp_order_deinit(&reader->order);
    reader->touched = 0;
    reader->order = (struct mp_order){.events = &reader->header.events,
                                      .streams = reader->streams.at,
                                      .stream_count = reader->streams.count,
                                      .progress = on_progress,
                                      .context = reader,
                                      .ignores_rounds = reader->traces.decoder};
    reader->waiting = NULL;
    mp_traces_rewind(&reader->traces);
}

/* Tells whether a decoded sample comes first. If not, `bytes` is the file's next record. */
static bool next_decoded(struct mp_reader *reader, struct mp_record *record, const uint8_t **bytes)
{
    struct mp_traces *traces = &reader->traces;
    if (!reader->waiting) {
        reader->waiting = mp_order_next(&reader->order);
        reader->waiting_time =
            reader->waiting ? mp_record_time(&reader->header.events, reader->waiting) : UINT64_MAX;
    }
    if (traces->decoded_bytes > RELEASE_STEP) {
        traces->decoded_bytes = 0;
        release(reader);
    }
    if (mp_traces_next(traces, reader->waiting_time, record))
        return true;
    *bytes = reader->waiting;
    reader->waiting = NULL;
    return false;
}

bool mp_reader_next(struct mp_reader *reader, struct mp_record *record)
{
    const uint8_t *bytes;
    if (!reader->traces.decoder)
        bytes = mp_order_next(&reader->order);
    else if (next_decoded(reader, record, &bytes))
        return true;
    if (!bytes) {
        if (reader->cut || reader->order.bytes_left_over)
            mp_reader_warn(
                reader,
                "the recording is cut short or damaged. Every whole record before that is used.");
        return false;
    }
    mp_record_parse(&reader->header.events, bytes, record);
    if (record->kind == MP_RECORD_SAMPLE && record->event->decoded)
        mp_sample_parse_trace(&record->sample);
    else if (record->kind == MP_RECORD_SAMPLE && reader->header.ours)
        mp_sample_parse_extra(&record->sample);
    else if (record->kind == MP_RECORD_SAMPLE && record->event->ibs)
        mp_sample_parse_ibs(&record->sample);
    return true;
}

#include "output/pprof/stacks.h"

#include "output/formats.h"
#include "output/names.h"
#include "output/numbers.h"
#include "profile/summary.h"

#include <zlib.h>

/* The field numbers of profile.proto, with one enum for each message. */
enum {
    SAMPLE_TYPE = 1,
    SAMPLE,
    MAPPING,
    LOCATION,
    FUNCTION,
    STRING,
    DURATION = 10,
    PERIOD_TYPE,
    PERIOD,
    COMMENT,
    DEFAULT_TYPE
};
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };
enum { MAPPING_FILE = 5, HAS_FUNCTIONS = 7, HAS_INLINE_FRAMES = 10 };

struct encoder {
    mp_bytes profile, message, part;
    struct mp_strings strings;
    struct mp_table numbers, functions, mappings;
};

static void put_varint(mp_bytes *out, uint64_t number)
{
    for (; number >= 128; number >>= 7)
        mp_vec_push(out, (uint8_t)(number | 128));
    mp_vec_push(out, (uint8_t)number);
}

static void put_number(mp_bytes *out, unsigned field, uint64_t number)
{
    put_varint(out, field << 3);
    put_varint(out, number);
}

static void put_bytes(mp_bytes *out, unsigned field, const void *bytes, size_t size)
{
    put_varint(out, field << 3 | 2);
    put_varint(out, size);
    mp_put(out, bytes, size);
}

/* Appends `message` to `out` as a field, and empties `message` for its next use. */
static void put_message(mp_bytes *out, unsigned field, mp_bytes *message)
{
    put_bytes(out, field, message->at, message->count);
    message->count = 0;
}

/* A value type, a label and a line are each a message of two numbers. */
static void put_pair(struct encoder *encoder, mp_bytes *out, unsigned field, uint64_t first,
                     uint64_t second)
{
    put_number(&encoder->part, 1, first);
    put_number(&encoder->part, 2, second);
    put_message(out, field, &encoder->part);
}

static uint64_t string_of(struct encoder *encoder, const char *text)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    text = mp_intern(&encoder->strings, text ? mp_clean(&arena, text) : "");
    size_t known = encoder->numbers.count;
    size_t index =
        mp_table_index(&encoder->numbers, mp_table_get(&encoder->numbers, MP_KEY((uintptr_t)text)));
    if (index == known)
        put_bytes(&encoder->profile, STRING, text, strlen(text));
    return index;
}

static void put_texts(struct encoder *encoder, mp_bytes *out, unsigned field, const char *first,
                      const char *second)
{
    uint64_t index = string_of(encoder, first);
    put_pair(encoder, out, field, index, string_of(encoder, second));
}

static uint64_t id_of(struct mp_table *table, uint64_t first, uint64_t second)
{
    return mp_table_index(table, mp_table_get(table, MP_KEY(first, second))) + 1;
}

/*
 * Writes the locations, functions and mappings. pprof assumes that the first mapping is the main
 * program, so that one is numbered first.
 */
static void put_code(struct encoder *encoder, const struct mp_stacks *stacks)
{
    mp_bytes *message = &encoder->message;
    mp_table_each (struct mp_code_place, place, &stacks->places)
        if (!encoder->mappings.count && place->binary[0] != '[' && !strstr(place->binary, ".so"))
            id_of(&encoder->mappings, string_of(encoder, place->binary), 0);
    mp_table_each (struct mp_code_place, place, &stacks->places) {
        put_number(message, ID, mp_table_index(&stacks->places, place) + 1);
        put_number(message, LOCATION_MAPPING,
                   id_of(&encoder->mappings, string_of(encoder, place->binary), 0));
        put_number(message, LOCATION_ADDRESS, place->ip);
        mp_array_each (frame, place->frames, place->count) {
            uint64_t name = string_of(encoder, frame->function);
            put_pair(encoder, message, LOCATION_LINE,
                     id_of(&encoder->functions, name, string_of(encoder, frame->file)),
                     frame->line);
        }
        put_message(&encoder->profile, LOCATION, message);
    }
    for (size_t i = 0; i < encoder->functions.count; i++) {
        const uint64_t *names = mp_table_at(&encoder->functions, i);
        put_number(message, ID, i + 1);
        put_number(message, FUNCTION_NAME, names[0]);
        put_number(message, FUNCTION_FILE, names[1]);
        put_message(&encoder->profile, FUNCTION, message);
    }
    for (size_t i = 0; i < encoder->mappings.count; i++) {
        put_number(message, ID, i + 1);
        put_number(message, MAPPING_FILE, *(const uint64_t *)mp_table_at(&encoder->mappings, i));
        for (unsigned field = HAS_FUNCTIONS; field <= HAS_INLINE_FRAMES; field++)
            put_number(message, field, true);
        put_message(&encoder->profile, MAPPING, message);
    }
}

/*
 * Writes the sample types, and returns the number of weight columns. The periods of different
 * events cannot be added up, so if the weights are periods, each event gets its own column.
 */
static size_t put_types(struct encoder *encoder, const struct mp_summary *summary)
{
    bool timed = summary->recording->measure == MP_MEASURE_TIME,
         apart = summary->recording->measure == MP_MEASURE_PERIOD;
    const char *first = apart ? summary->recording->groups.at[0] : timed ? "cpu" : "latency";
    const char *unit = apart ? "count" : timed ? "nanoseconds" : "cycles";
    put_texts(encoder, &encoder->profile, SAMPLE_TYPE, "samples", "count");
    put_texts(encoder, &encoder->profile, SAMPLE_TYPE, first, unit);
    /* Parca and Pyroscope name a kind of profile after its period's type. */
    put_texts(encoder, &encoder->profile, PERIOD_TYPE, first, unit);
    put_number(&encoder->profile, PERIOD,
               summary->totals.weight / MP_MAX(summary->totals.samples, 1));
    for (size_t i = 1; apart && i < summary->recording->groups.count; i++)
        put_texts(encoder, &encoder->profile, SAMPLE_TYPE, summary->recording->groups.at[i],
                  "count");
    put_number(&encoder->profile, DEFAULT_TYPE, string_of(encoder, first));
    return apart ? summary->recording->groups.count : 1;
}

static void put_samples(struct encoder *encoder, const struct mp_stacks *stacks, size_t columns)
{
    const struct mp_summary *summary = &stacks->summary;
    mp_bytes *message = &encoder->message;
    for (size_t i = 0; i < stacks->rows.count; i++) {
        struct mp_stack stack;
        mp_stacks_row(stacks, i, &stack);
        for (const struct mp_call *call = stack.call; call; call = mp_caller_of(stacks, call))
            put_number(message, SAMPLE_LOCATION, call->place + 1);
        put_number(message, SAMPLE_VALUE, stack.samples);
        uint64_t weight =
            summary->recording->measure == MP_MEASURE_LATENCY ? stack.latency : stack.weight;
        for (size_t column = 0; column < columns; column++)
            put_number(message, SAMPLE_VALUE, columns == 1 || column == stack.group ? weight : 0);
        put_texts(encoder, message, SAMPLE_LABEL, "thread", stack.comm);
        for (size_t k = 0; k < stacks->options.key_count; k++) {
            const char *name = stacks->options.keys[k]->name;
            put_texts(encoder, message, SAMPLE_LABEL, strcmp(name, "mem") ? name : "level",
                      stack.labels[k].text);
        }
        put_message(&encoder->profile, SAMPLE, message);
    }
}

static void write_gzip(FILE *out, mp_bytes *bytes)
{
    enum { GZIP = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = bytes->at};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) !=
        Z_OK)
        mp_out_of_memory();
    for (int status = Z_OK; status == Z_OK;) {
        uint8_t chunk[1 << 16];
        size_t left = bytes->count - stream.total_in;
        stream.avail_in = (uInt)MP_MIN(left, UINT32_MAX);
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        status = deflate(&stream, left == stream.avail_in ? Z_FINISH : Z_NO_FLUSH);
        fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
    }
    deflateEnd(&stream);
}

void mp_stacks_pprof(FILE *out, const struct mp_stacks *stacks)
{
    const struct mp_summary *summary = &stacks->summary;
    struct encoder encoder = {.numbers = MP_TABLE(uint64_t, 1),
                              .functions = MP_TABLE(uint64_t[2], 2),
                              .mappings = MP_TABLE(uint64_t[2], 2)};
    MP_AUTOFREE char *comment =
        mp_format("memprof: %s samples, %s lost, %s unresolved. Labels with a ~ are inferred.",
                  mp_count(summary->totals.samples).text, mp_count(summary->totals.lost).text,
                  mp_count(mp_unresolved(summary)).text);
    string_of(&encoder, "");
    put_samples(&encoder, stacks, put_types(&encoder, summary));
    put_code(&encoder, stacks);
    put_number(&encoder.profile, DURATION, mp_summary_duration(summary));
    put_number(&encoder.profile, COMMENT, string_of(&encoder, comment));
    write_gzip(out, &encoder.profile);
    mp_vec_deinit(&encoder.profile);
    mp_vec_deinit(&encoder.message);
    mp_vec_deinit(&encoder.part);
    mp_strings_deinit(&encoder.strings);
    mp_table_deinit(&encoder.numbers);
    mp_table_deinit(&encoder.functions);
    mp_table_deinit(&encoder.mappings);
}

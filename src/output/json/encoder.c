#include "output/json/encoder.h"

#include "output/names.h"
#include "output/shorten.h"

#include <inttypes.h>
#include <jansson.h>

static void begin_value(struct mp_json *json, const char *key)
{
    if (json->needs_comma)
        fputc_unlocked(',', json->out);
    if (json->depth && json->depth <= json->broken_depth)
        fprintf(json->out, "\n%*s", (int)json->depth, "");
    else if (json->needs_comma)
        fputc_unlocked(' ', json->out);
    if (key) {
        fputc_unlocked('"', json->out);
        fputs_unlocked(key, json->out);
        fputs_unlocked("\": ", json->out);
    }
    json->needs_comma = true;
}

void mp_json_open(struct mp_json *json, const char *key, char bracket)
{
    begin_value(json, key);
    fputc_unlocked(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

void mp_json_close(struct mp_json *json, char bracket)
{
    fputc_unlocked(bracket, json->out);
    json->needs_comma = --json->depth;
    if (!json->depth)
        fputc_unlocked('\n', json->out);
}

/* Combining marks have no width, so a narrow text may still have too many bytes. */
static const char *bounded(struct mp_arena *arena, const char *text, size_t width)
{
    text = mp_shorten(arena, text, width);
    return strlen(text) > 4 * width ? mp_clean(arena, mp_arena_text(arena, text, 4 * width)) : text;
}

void mp_json_text(struct mp_json *json, const char *key, const char *text)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    text = text ? mp_clean(&arena, text) : NULL;
    if (text && json->longest_text)
        text = bounded(&arena, text, json->longest_text);
    json_t *value = text ? json_string(text) : json_null();
    MP_AUTOFREE char *quoted = json_dumps(value, JSON_ENCODE_ANY);
    json_decref(value);
    if (!quoted)
        mp_out_of_memory();
    begin_value(json, key);
    for (const char *byte = quoted; *byte; byte++) {
        if (*byte == '<' && json->in_html)
            fputs_unlocked("\\u003c", json->out);
        else
            fputc_unlocked(*byte, json->out);
    }
}

void mp_json_number_if(struct mp_json *json, const char *key, bool known, uint64_t number)
{
    begin_value(json, key);
    fprintf(json->out, known ? "%" PRIu64 : "null", number);
}

void mp_json_real_if(struct mp_json *json, const char *key, bool known, double number)
{
    begin_value(json, key);
    fprintf(json->out, known && __builtin_isfinite(number) ? "%.9g" : "null", number);
}

void mp_json_hex_if(struct mp_json *json, const char *key, bool known, uint64_t number)
{
    begin_value(json, key);
    fprintf(json->out, known ? "\"0x%" PRIx64 "\"" : "null", number);
}

void mp_json_number(struct mp_json *json, const char *key, uint64_t number)
{
    mp_json_number_if(json, key, true, number);
}

void mp_json_integer(struct mp_json *json, const char *key, int64_t number)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRId64, number);
}

void mp_json_real(struct mp_json *json, const char *key, double number)
{
    mp_json_real_if(json, key, true, number);
}

void mp_json_hex(struct mp_json *json, const char *key, uint64_t number)
{
    mp_json_hex_if(json, key, true, number);
}

void mp_json_bool(struct mp_json *json, const char *key, bool truth)
{
    begin_value(json, key);
    fputs_unlocked(truth ? "true" : "false", json->out);
}

#include "perfdata/tracepoint.h"

#include "base/file.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_FIELDS = 128, MAX_LINE = 512 };

static bool skip_past(struct mp_cursor *bytes, const char *text)
{
    const uint8_t *found =
        mp_left(bytes) ? memmem(bytes->at, mp_left(bytes), text, strlen(text)) : NULL;
    if (found)
        bytes->at = found + strlen(text);
    return found;
}

static uint32_t number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    return found ? (uint32_t)strtoul(found + strlen(label), NULL, 10) : 0;
}

/* From "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;". */
static bool parse_field(char *line, struct mp_trace_field *field, struct mp_arena *arena)
{
    char *declaration = strsep(&line, ";"), *name = strrchr(declaration, ' ');
    if (!line || !name)
        return false;
    bool array = strchr(declaration, '[');
    *field = (struct mp_trace_field){.offset = number_after(line, "offset:"),
                                     .size = number_after(line, "size:"),
                                     .relative = strstr(declaration, "__rel_loc")};
    field->indirect = field->relative || strstr(declaration, "__data_loc");
    if (array || field->indirect || field->size > 8 || __builtin_popcount(field->size) != 1)
        field->kind = array && strstr(declaration, "char") ? MP_TRACE_TEXT : MP_TRACE_BYTES;
    else if (strchr(declaration, '*'))
        field->kind = MP_TRACE_ADDRESS;
    else
        field->kind = number_after(line, "signed:") ? MP_TRACE_SIGNED : MP_TRACE_UNSIGNED;
    /* The length of an array may be an expression, with spaces in it. */
    char *bracket = field->indirect ? NULL : strchr(declaration, '[');
    if (bracket) {
        *bracket = '\0';
        name = strrchr(declaration, ' ');
    }
    field->name = name ? mp_arena_format(arena, "%s", name + strspn(name, " *")) : NULL;
    return name && !mp_starts_with(field->name, "common_");
}

static struct mp_trace_format parse_format(struct mp_cursor text, struct mp_arena *arena)
{
    struct mp_trace_format format = {mp_arena_alloc(arena, MAX_FIELDS * sizeof(*format.fields))};
    for (struct mp_cursor rest = text; format.count < MAX_FIELDS && skip_past(&rest, "\n");
         text = rest) {
        char line[MAX_LINE] = "";
        mp_copy(&text, line, MP_MIN((size_t)(rest.at - text.at), sizeof(line) - 1));
        if (*line != '\n' && !mp_starts_with(line, "\tfield:"))
            break;
        format.count += parse_field(line, &format.fields[format.count], arena);
    }
    return format;
}

/*
 * The formats are the kernel's own text, in a block that starts with a magic number. The block is a
 * feature in a file but a record in a pipe, so this simply searches the bytes for it.
 */
struct mp_trace_format mp_trace_format_find(const struct mp_perf_file *perf_file, uint64_t id,
                                            struct mp_arena *arena)
{
    const char *heading = mp_arena_format(arena, "\nID: %" PRIu64 "\nformat:\n", id);
    mp_vec_each (input, &perf_file->inputs) {
        struct mp_cursor bytes = mp_cursor(input->bytes, input->size, false);
        if (skip_past(&bytes, "\x17\x08\x44tracing") && skip_past(&bytes, heading))
            return parse_format(bytes, arena);
    }
    return (struct mp_trace_format){0};
}

static struct mp_cursor value_of(const struct mp_trace_field *field, struct mp_cursor payload)
{
    struct mp_cursor rest = payload;
    mp_take(&rest, field->offset);
    struct mp_cursor value = mp_take(&rest, field->size);
    if (!field->indirect || value.failed)
        return value;
    uint32_t place = mp_u32(&value);
    rest = field->relative ? rest : payload;
    mp_take(&rest, place & 0xffff);
    return mp_take(&rest, place >> 16);
}

static void put_number(const struct mp_trace_field *field, struct mp_cursor value, mp_bytes *out)
{
    char text[24];
    unsigned unused = 64 - 8 * field->size;
    uint64_t number = field->size == 1   ? mp_u8(&value)
                      : field->size == 2 ? mp_u16(&value)
                      : field->size == 4 ? mp_u32(&value)
                                         : mp_u64(&value);
    if (field->kind == MP_TRACE_SIGNED)
        snprintf(text, sizeof(text), "%" PRId64, (int64_t)(number << unused) >> unused);
    else
        snprintf(text, sizeof(text), field->kind == MP_TRACE_ADDRESS ? "0x%" PRIx64 : "%" PRIu64,
                 number);
    mp_put(out, text, strlen(text));
}

static void put_bytes(struct mp_cursor value, mp_bytes *out)
{
    static const char digits[] = "0123456789abcdef";
    for (const uint8_t *byte = value.at; byte < value.end; byte++)
        mp_put(out, (char[]){digits[*byte >> 4], digits[*byte & 15]}, 2);
}

void mp_trace_describe(const struct mp_trace_format *format, struct mp_cursor payload,
                       mp_bytes *out)
{
    for (const struct mp_trace_field *field = format->fields;
         field && field < format->fields + format->count; field++) {
        struct mp_cursor value = value_of(field, payload);
        mp_put(out, " ", field > format->fields);
        mp_put(out, field->name, strlen(field->name));
        mp_put(out, "=", 1);
        if (value.failed)
            mp_put(out, "?", 1);
        else if (field->kind == MP_TRACE_TEXT)
            mp_put(out, value.at,
                   mp_left(&value) ? strnlen((const char *)value.at, mp_left(&value)) : 0);
        else if (field->kind == MP_TRACE_BYTES)
            put_bytes(value, out);
        else
            put_number(field, value, out);
    }
}

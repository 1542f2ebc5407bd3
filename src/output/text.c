#include "output/text.h"

#include "base/digits.h"

#include <stdarg.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

enum { GAP = 2, NARROWEST = 12, MAX_COLUMNS = 32 };

static size_t plain_length(const char *text)
{
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return length;
}

const char *mp_clean(struct mp_arena *arena, const char *text)
{
    if (!text[plain_length(text)])
        return text;
    size_t left = strlen(text);
    char *clean = mp_arena_alloc(arena, 4 * left + 1), *to = clean;
    for (int length; left; text += length, left -= (size_t)length) {
        ucs4_t character;
        length = u8_mbtouc(&character, (const uint8_t *)text, left);
        if (uc_is_general_category_withtable(character, UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf |
                                                            UC_CATEGORY_MASK_Zl |
                                                            UC_CATEGORY_MASK_Zp))
            to += sprintf(to, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
        else
            to += u8_uctomb((uint8_t *)to, character, 4);
    }
    return clean;
}

size_t mp_width(const char *text)
{
    size_t plain = plain_length(text);
    return text[plain] ? (size_t)u8_strwidth((const uint8_t *)text, "UTF-8") : plain;
}

static const char *drop_template_arguments(struct mp_arena *arena, const char *text)
{
    char *bare = mp_arena_alloc(arena, strlen(text)), *to = bare;
    size_t depth = 0;
    for (const char *from = text; *from; from++) {
        depth -= depth && *from == '>' && from[-1] != '-';
        if (!depth)
            *to++ = *from;
        depth += *from == '<' && from > text && from[-1] != ' ';
    }
    return depth ? text : bare;
}

const char *mp_shorten(struct mp_arena *arena, const char *text, size_t width)
{
    if (mp_width(text) > width)
        text = drop_template_arguments(arena, text);
    if (mp_width(text) <= width)
        return text;
    const uint8_t *start = (const uint8_t *)text, *head = start, *tail = start + strlen(text);
    ucs4_t character;
    int room = (int)width - 2;
    for (const uint8_t *next; room > (int)width * 2 / 3 && (next = u8_next(&character, head));
         head = next)
        room -= uc_width(character, "UTF-8");
    for (const uint8_t *next;
         (next = u8_prev(&character, tail, head)) && (room -= uc_width(character, "UTF-8")) >= 0;)
        tail = next;
    return mp_arena_format(arena, "%.*s..%s", (int)(head - start), text, tail);
}

struct mp_short_text mp_count(uint64_t number)
{
    struct mp_short_text out;
    char digits[24] = "", *to = out.text;
    size_t length = (size_t)(mp_put_decimal(digits, number) - digits);
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    *to = 0;
    return out;
}

struct mp_short_text mp_percent(double share)
{
    struct mp_short_text out = {"<0.1%"};
    if (share <= 0 || share >= 0.0005)
        snprintf(out.text, sizeof(out.text), "%.*f%%", share > 0 && share < 0.0995, 100 * share);
    return out;
}

struct mp_short_text mp_size(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    struct mp_short_text out;
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < MP_COUNT(units); unit++)
        size /= 1024;
    snprintf(out.text, sizeof(out.text), "%.*f %s", unit && size < 9.95 && size != (int)size, size,
             units[unit]);
    return out;
}

struct mp_short_text mp_seconds(uint64_t nanoseconds)
{
    struct mp_short_text out;
    double seconds = (double)nanoseconds / 1e9;
    snprintf(out.text, sizeof(out.text), "%.*f s",
             seconds < 0.0095 && nanoseconds ? 3
             : seconds < 0.995               ? 2
                                             : 1,
             seconds);
    return out;
}

static const char *format_clean(struct mp_arena *arena, const char *format, va_list arguments)
{
    return mp_clean(arena, mp_arena_vformat(arena, format, arguments));
}

static void put_after_spaces(FILE *out, size_t spaces, const char *text)
{
    while (spaces--)
        fputc_unlocked(' ', out);
    while (*text)
        fputc_unlocked(*text++, out);
}

static void wrap(FILE *out, size_t indent, size_t written, char *rest)
{
    size_t column = 0;
    for (char *word; (word = strsep(&rest, " ")); written = 0) {
        size_t width = mp_width(word);
        if (column && column + 1 + width > MP_PAGE_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        size_t space = column ? 1 : indent;
        put_after_spaces(out, space - written, word);
        column += space + width;
    }
    fputc('\n', out);
}

void mp_paragraph(FILE *out, size_t indent, const char *format, ...)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    wrap(out, indent, 0, (char *)format_clean(&arena, format, arguments));
    va_end(arguments);
}

void mp_continue_paragraph(FILE *out, size_t indent, const char *text)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    wrap(out, indent, indent, mp_arena_format(&arena, "%s", mp_clean(&arena, text)));
}

void mp_grid_add(struct mp_grid *grid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mp_vec_push(&grid->cells, format_clean(&grid->arena, format, arguments));
    va_end(arguments);
}

void mp_grid_put(struct mp_grid *grid, const char *text)
{
    bool filled = text && *text;
    mp_vec_push(&grid->cells,
                filled ? mp_clean(&grid->arena, mp_arena_text(&grid->arena, text, strlen(text)))
                       : "");
}

void mp_grid_init(struct mp_grid *grid, const char *layout, const char *titles)
{
    *grid = (struct mp_grid){.layout = layout};
    for (size_t length; *titles; titles += length + (titles[length] == ',')) {
        length = strcspn(titles, ",");
        mp_vec_push(&grid->cells,
                    mp_clean(&grid->arena, mp_arena_text(&grid->arena, titles, length)));
    }
}

static void fit_columns(const struct mp_grid *grid, size_t columns, size_t room, size_t *widths)
{
    size_t total = 0;
    for (size_t i = columns; i < grid->cells.count; i++)
        widths[i % columns] = MP_MAX(widths[i % columns], mp_width(grid->cells.at[i]));
    for (size_t i = 0; i < columns; i++) {
        widths[i] = widths[i] ? MP_MAX(widths[i], mp_width(grid->cells.at[i])) : 0;
        total += widths[i] ? widths[i] + GAP : 0;
    }
    for (; total > room + GAP; total--) {
        size_t *widest = NULL, most = 0;
        for (size_t i = 0; i < columns; i++) {
            size_t claim = grid->layout[i] == 's'   ? 2 * widths[i]
                           : grid->layout[i] == 'S' ? widths[i]
                                                    : 0;
            if (widths[i] > NARROWEST && claim > most) {
                widest = &widths[i];
                most = claim;
            }
        }
        if (!widest)
            return;
        --*widest;
    }
}

void mp_grid_print(struct mp_grid *grid, FILE *out, size_t indent)
{
    size_t columns = strlen(grid->layout), widths[MAX_COLUMNS] = {0};
    fit_columns(grid, columns, MP_PAGE_WIDTH - indent, widths);
    for (size_t row = 0; grid->cells.count > columns && row < grid->cells.count; row += columns) {
        size_t space = indent;
        for (size_t i = 0; i < columns; i++) {
            if (!widths[i])
                continue;
            const char *text = grid->cells.at[row + i];
            size_t width = mp_width(text);
            if (width > widths[i]) {
                text = mp_shorten(&grid->arena, text, widths[i]);
                width = mp_width(text);
            }
            size_t spare = widths[i] - MP_MIN(width, widths[i]),
                   before = grid->layout[i] == 'r' ? spare : 0;
            if (*text)
                put_after_spaces(out, space + before, text);
            space = (*text ? spare - before : space + spare) + GAP;
        }
        fputc('\n', out);
    }
    mp_vec_deinit(&grid->cells);
    mp_arena_deinit(&grid->arena);
}

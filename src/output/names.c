#include "output/names.h"

#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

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

const char *mp_clean_vformat(struct mp_arena *arena, const char *format, va_list arguments)
{
    return mp_clean(arena, mp_arena_vformat(arena, format, arguments));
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

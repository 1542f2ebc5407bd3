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

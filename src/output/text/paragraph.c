#include "output/text/paragraph.h"

#include "base/file.h"
#include "output/names.h"
#include "output/text/line.h"

#include <stdarg.h>

/* Go's padding, "_ [64]byte", stays in one piece. */
static char *next_word(char **rest)
{
    char *word = *rest, *end = word ? strchr(word + 2 * mp_starts_with(word, "_ ["), ' ') : NULL;
    *rest = end ? end + 1 : NULL;
    if (end)
        *end = '\0';
    return word;
}

static void wrap(FILE *out, size_t indent, size_t written, char *rest)
{
    const size_t page = mp_page_width();
    size_t column = 0;
    for (char *word; (word = next_word(&rest)); written = 0) {
        size_t width = mp_width(word);
        if (column && column + 1 + width > page) {
            fputc('\n', out);
            column = 0;
        }
        size_t space = column ? 1 : indent;
        mp_put_after_spaces(out, space - written, word);
        column += space + width;
    }
    fputc('\n', out);
}

void mp_paragraph(FILE *out, size_t indent, const char *format, ...)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    wrap(out, indent, 0, (char *)mp_clean_vformat(&arena, format, arguments));
    va_end(arguments);
}

void mp_continue_paragraph(FILE *out, size_t indent, const char *text)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    wrap(out, indent, indent, mp_arena_format(&arena, "%s", mp_clean(&arena, text)));
}

#include "symbols/source/excerpt.h"

#include "base/file.h"

enum { LONGEST_LINE = 240, TAB = 4 };

const char *mp_line_without_tabs(struct mp_arena *arena, const char *line)
{
    char text[LONGEST_LINE + TAB];
    size_t length = 0;
    line += mp_starts_with(line, MP_BYTE_ORDER_MARK) ? strlen(MP_BYTE_ORDER_MARK) : 0;
    for (; *line && *line != '\r' && *line != '\n' && length < LONGEST_LINE; line++) {
        do
            text[length++] = (char)(*line == '\t' ? ' ' : *line);
        while (*line == '\t' && length % TAB);
    }
    return mp_arena_text(arena, text, length);
}

struct mp_excerpt mp_excerpt_read(struct mp_arena *arena, struct mp_binary *binary,
                                  struct mp_source_line middle, unsigned margin)
{
    struct mp_excerpt excerpt = {middle.line > margin ? middle.line - margin : 1};
    if (!middle.path)
        return excerpt;
    const struct mp_source_file *file = mp_source_file(binary, middle.path);
    excerpt.stale = file->state == MP_SOURCE_NEWER;
    const char *line = file->text;
    for (unsigned number = 1;
         line && *line && number <= middle.line + margin && excerpt.count < MP_EXCERPT_LINES;
         number++) {
        if (number >= excerpt.first)
            excerpt.lines[excerpt.count++] = mp_line_without_tabs(arena, line);
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    return excerpt;
}

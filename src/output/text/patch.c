#include "output/text/patch.h"

#include "base/file.h"
#include "output/names.h"
#include "output/shorten.h"
#include "output/text/line.h"
#include "output/text/paragraph.h"
#include "symbols/source/excerpt.h"

enum { MOST_LINES = 48 };

/* A line that is too long goes on below. */
static void print_line(FILE *out, size_t indent, char mark, const char *line)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const size_t room = mp_page_width() - indent - 2;
    const char *rest = mp_clean(&arena, mp_line_without_tabs(&arena, line));
    do {
        size_t length = strlen(rest);
        if (mp_width(rest) > room) {
            length = strlen(mp_cut(&arena, mp_arena_format(&arena, "%s ", rest), room + 1)) - 2;
            const char *space = memrchr(rest + length / 2, ' ', length - length / 2);
            length = MP_MIN(space ? (size_t)(space - rest) + 1 : length, strlen(rest));
        }
        int shown = (int)length;
        while (shown && rest[shown - 1] == ' ')
            shown--;
        fprintf(out, "%*s%c%s%.*s\n", (int)indent, "", mark, shown ? " " : "", shown, rest);
        rest += length;
        mark = ' ';
    } while (*rest);
}

static void print_lines(FILE *out, size_t indent, char mark, const char *text, size_t *count)
{
    for (; *text; text += *text == '\n') {
        if (++*count <= MOST_LINES)
            print_line(out, indent, mark, text);
        text = strchrnul(text, '\n');
    }
}

void mp_patch_print(FILE *out, const struct mp_patch *patch, size_t indent)
{
    if (patch->declined) {
        mp_paragraph(out, indent, "No patch: %s.", patch->declined);
        return;
    }
    size_t count = 0;
    fputc('\n', out);
    mp_array_each (change, patch->changes.at, patch->changes.count) {
        if (count < MOST_LINES)
            mp_paragraph(out, indent, "%s:%u", mp_basename(change->file->path), change->line);
        print_lines(out, indent, '-', change->before, &count);
        print_lines(out, indent, '+', change->after, &count);
    }
    if (count > MOST_LINES)
        mp_paragraph(out, indent, "and %zu more lines: see --format patch", count - MOST_LINES);
    if (patch->caution)
        mp_paragraph(out, indent, "%s", patch->caution);
}

#include "output/patch/diff.h"

enum { CONTEXT = 3 };

static unsigned count_lines(const char *text, size_t size)
{
    unsigned count = size && text[size - 1] != '\n';
    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    return count;
}

static void put_lines(FILE *out, char mark, const char *text, size_t size)
{
    for (const char *end = text + size, *next; text < end; text = next) {
        const char *line_end = memchr(text, '\n', (size_t)(end - text));
        next = line_end ? line_end + 1 : end;
        fputc(mark, out);
        fwrite(text, 1, (size_t)(next - text), out);
        if (!line_end)
            fputs("\n\\ No newline at end of file\n", out);
    }
}

static size_t end_of(const struct mp_source_change *change)
{
    return change->start + strlen(change->before);
}

/* Prints changes that share their context. `shift` is how many lines earlier hunks have added. */
static void put_hunk(FILE *out, const struct mp_source_change *first,
                     const struct mp_source_change *last, long *shift)
{
    const char *text = first->file->text;
    size_t start = first->start, end = end_of(last);
    unsigned line = first->line;
    for (; start && first->line - line < CONTEXT; line--)
        start = mp_line_start(text, start - 1);
    for (int i = 0; i < CONTEXT && text[end]; i++) {
        end += strcspn(text + end, "\n");
        end += text[end] == '\n';
    }
    const long kept = count_lines(text + start, end - start);
    long added = 0;
    for (const struct mp_source_change *change = first; change <= last; change++)
        added += (long)count_lines(change->after, strlen(change->after)) -
                 count_lines(change->before, strlen(change->before));
    fprintf(out, "@@ -%u,%ld +%ld,%ld @@\n", line, kept, line + *shift, kept + added);
    for (const struct mp_source_change *change = first; change <= last; start = end_of(change++)) {
        put_lines(out, ' ', text + start, change->start - start);
        put_lines(out, '-', change->before, strlen(change->before));
        put_lines(out, '+', change->after, strlen(change->after));
    }
    put_lines(out, ' ', text + start, end - start);
    *shift += added;
}

static bool shares_context(const struct mp_source_change *change,
                           const struct mp_source_change *next)
{
    return next->file->path == change->file->path &&
           next->line - change->line - count_lines(change->before, strlen(change->before)) <=
               2 * CONTEXT;
}

void mp_contention_patch(FILE *out, const struct mp_contention *contention)
{
    const struct mp_source_change *changes = contention->changes.at;
    long shift = 0;
    for (size_t first = 0, last; first < contention->changes.count; first = last + 1) {
        const char *path = changes[first].path, *tab = strchr(path, ' ') ? "\t" : "";
        if (!first || changes[first - 1].file->path != changes[first].file->path) {
            fprintf(out, "--- a/%s%s\n+++ b/%s%s\n", path, tab, path, tab);
            shift = 0;
        }
        for (last = first; last + 1 < contention->changes.count &&
                           shares_context(&changes[last], &changes[last + 1]);)
            last++;
        put_hunk(out, &changes[first], &changes[last], &shift);
    }
}

#include "output/shorten.h"

#include "base/file.h"
#include "base/words.h"
#include "output/names.h"

#include <ctype.h>
#include <unistr.h>
#include <uniwidth.h>

/* A longer text is cut at once, since dropping its scopes one by one takes quadratic time. */
enum { LONGEST_NAME = 1024 };

/* Gives a copy, which is whole if its brackets do not match. */
static char *drop_template_arguments(struct mp_arena *arena, const char *text)
{
    char *bare = mp_arena_alloc(arena, strlen(text) + 1), *to = bare;
    size_t depth = 0;
    for (const char *from = text; *from; from++) {
        depth -= depth && *from == '>' && from[-1] != '-';
        if (!depth)
            *to++ = *from;
        depth += *from == '<' && from > text && from[-1] != ' ';
    }
    return depth ? mp_arena_text(arena, text, strlen(text)) : bare;
}

static void erase(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

/* Go's compiler names an instance of a generic by the shapes of its type arguments. */
static void drop_shapes(char *text)
{
    while ((text = strstr(text, "[go.shape."))) {
        char *close = ++text;
        for (size_t depth = 1; *close && (depth += (*close == '[') - (*close == ']'));)
            close++;
        if (*close)
            erase(text, close);
    }
}

/* Drops the last part that compilers add to a function's name. */
static bool drop_decoration(char *text)
{
    static const struct {
        const char *start, *end;
    } parts[] = {{" [clone ", "]"},     {"(anonymous namespace)", "::"},
                 {"::{{closure", "}}"}, {"::{closure#", "}"},
                 {"::{lambda(", "}"},   {"::operator(", ")"}};
    for (size_t i = 0; i < MP_COUNT(parts); i++) {
        char *start = strstr(text, parts[i].start),
             *end = start ? strstr(start + strlen(parts[i].start), parts[i].end) : NULL;
        if (end) {
            erase(start, end + strlen(parts[i].end));
            return true;
        }
    }
    for (char *open = text; (open = strchr(open, '(')); open++) {
        const char *close = strchr(open, ')');
        if (close && close > open + 1 && open > text &&
            (isalnum((unsigned char)open[-1]) || open[-1] == '>')) {
            erase(open + 1, close);
            return true;
        }
    }
    return false;
}

static bool ends_in_line_number(const char *word, const char *end)
{
    const char *digits = end;
    while (digits > word && isdigit((unsigned char)digits[-1]))
        digits--;
    return digits < end && digits > word && digits[-1] == ':';
}

/* Where a word's second part begins, or NULL. A file's name and a number have no parts. */
static char *second_part(char *word, const char *end)
{
    char *slash = memrchr(word, '/', (size_t)(end - word));
    if (slash && slash + 1 < end)
        return slash + 1;
    const bool is_file =
        ends_in_line_number(word, end) || memmem(word, (size_t)(end - word), ".so", 3);
    for (char *at = word + strspn(word, "."); !is_file && at + 2 < end; at++) {
        if (MP_STARTS_WITH_ANY(at, "::", "->"))
            return at + 2;
        if (*at == '.' && !isdigit((unsigned char)at[1]))
            return at + 1;
    }
    return NULL;
}

/* Drops the first scope or member of the longest word that has one. A lost member leaves "..". */
static bool drop_outer_scope(char *text)
{
    char *chosen = NULL, *rest = NULL;
    size_t longest = 0;
    for (char *word = text, *end; *word; word = end + (*end == ' ')) {
        end = strchrnul(word, ' ');
        char *second = second_part(word, end);
        if (second && (size_t)(end - word) > longest && second - word >= 2) {
            longest = (size_t)(end - word);
            chosen = word;
            rest = second;
        }
    }
    if (chosen && rest[-1] != ':')
        chosen = mempcpy(chosen, "..", 2);
    if (chosen)
        erase(chosen, rest);
    return chosen;
}

const char *mp_cut(struct mp_arena *arena, const char *text, size_t width)
{
    if (mp_width(text) <= width)
        return text;
    const char *end = text + strlen(text),
               *tail = ends_in_line_number(text, end) ? strrchr(text, ':') : end;
    const char *bracket = strrchr(text, '(');
    if (bracket && bracket > text &&
        strcmp(bracket + 1 + strspn(bracket + 1, "0123456789"), ")") == 0 && bracket[1] != ')')
        tail = bracket;
    tail = (size_t)(end - tail) + 3 > width ? end : tail;
    const uint8_t *head = (const uint8_t *)text;
    int room = (int)width - 2 - (int)(end - tail);
    ucs4_t character;
    for (const uint8_t *next;
         (next = u8_next(&character, head)) && (room -= uc_width(character, "UTF-8")) >= 0;)
        head = next;
    return mp_arena_format(arena, "%.*s..%s", (int)((const char *)head - text), text, tail);
}

const char *mp_shorten(struct mp_arena *arena, const char *text, size_t width)
{
    if (mp_width(text) <= width)
        return text;
    char *name = drop_template_arguments(arena, text);
    if (strlen(name) > LONGEST_NAME)
        return mp_cut(arena, name, width);
    drop_shapes(name);
    while (mp_width(name) > width && drop_decoration(name))
        continue;
    const char *caller = strstr(name, " < ");
    caller = caller ? mp_arena_format(arena, "%s", caller + 3) : NULL;
    while (mp_width(name) > width && drop_outer_scope(name))
        continue;
    if (mp_width(name) > width && caller && !strstr(caller, " < "))
        return mp_shorten(arena, caller, width);
    return mp_cut(arena, name, width);
}

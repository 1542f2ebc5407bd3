#include "analysis/patch/editor.h"

#include "base/file.h"

#include <glob.h>

enum { MOST_FILES = 20000 };

bool mp_decline(struct mp_editor *editor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!editor->declined)
        editor->declined = mp_arena_vformat(editor->arena, format, arguments);
    va_end(arguments);
    return false;
}

const char *mp_position_text(struct mp_editor *editor, mp_position at)
{
    return MP_EDITOR_TEXT(editor, "%s:%u", mp_basename(at.file->path),
                          mp_token_at(at.tokens, at.index)->line);
}

static void decline_newer(struct mp_editor *editor, const struct mp_source_file *file)
{
    mp_decline(editor, "%s is newer than the binary. Rebuild, and record again",
               mp_basename(file->path));
}

mp_position mp_open_source(struct mp_editor *editor, const char *path, const char *subject)
{
    struct mp_source_file *file =
        path && editor->fix.binary ? mp_source_file(editor->fix.binary, path) : NULL;
    if (!file)
        mp_decline(editor, "the debug information does not say where %s is. Build with -g",
                   subject);
    else if (mp_is_system_source(path) || mp_is_system_source(file->path))
        mp_decline(editor, "%s is in %s, which belongs to the system or a library", subject, path);
    else if (file->state == MP_SOURCE_NEWER)
        decline_newer(editor, file);
    else if (!mp_source_tokens(file)->text)
        mp_decline(editor, "%s cannot be read as source", path);
    else
        return (mp_position){file, &file->tokens};
    return (mp_position){0};
}

static void search_file(struct mp_source_file *file, const char *word, struct mp_table *searched,
                        mp_positions *found)
{
    if (mp_table_find_word(searched, (uintptr_t)file->path))
        return;
    mp_table_insert(searched, MP_KEY((uintptr_t)file->path));
    if (!file->text || !strstr(file->text, word))
        return;
    const struct mp_tokens *tokens = mp_source_tokens(file);
    for (size_t i = 0; (i = mp_token_find(tokens, i, SIZE_MAX, word)) != MP_NO_TOKEN; i++)
        mp_vec_push(found, {file, tokens, i});
}

/* DWARF lists a file of Go or Rust only if it has code, so its neighbours are searched too. */
static void search_directory(struct mp_editor *editor, const char *path, const char *word,
                             struct mp_table *searched, mp_positions *found)
{
    const char *pattern =
        mp_intern_format(&editor->fix.binary->search->strings, "%.*s*%s",
                         (int)(mp_basename(path) - path), path, strrchr(path, '.'));
    glob_t paths;
    if (mp_table_find_word(searched, (uintptr_t)pattern))
        return;
    mp_table_insert(searched, MP_KEY((uintptr_t)pattern));
    if (glob(pattern, GLOB_NOESCAPE, NULL, &paths) != 0)
        return;
    for (size_t i = 0; i < MP_MIN(paths.gl_pathc, MOST_FILES); i++) {
        struct mp_source_file *file = mp_source_file(editor->fix.binary, paths.gl_pathv[i]);
        /* Another program's main file may lie in the same directory. */
        if (file->text && !MP_CONTAINS_ANY(file->text, "\nfunc main()", "fn main()"))
            search_file(file, word, searched, found);
    }
    globfree(&paths);
}

mp_positions mp_find_word(struct mp_editor *editor, const char *word)
{
    MP_AUTO(mp_table_deinit) struct mp_table searched = MP_TABLE(uint64_t, 1);
    const mp_texts *paths = mp_user_sources(editor->fix.binary);
    const enum mp_language_id language = editor->fix.language->id;
    mp_positions found = {0};
    if (paths->count > MOST_FILES) {
        mp_decline(editor, "the program has more than %d source files to search", MOST_FILES);
        return found;
    }
    for (int neighbours = 0; neighbours <= (language > MP_CPP); neighbours++) {
        mp_vec_each (path, paths) {
            if (MP_MAX(mp_language_of_file(*path)->id, MP_CPP) != MP_MAX(language, MP_CPP))
                continue;
            struct mp_source_file *file = mp_source_file(editor->fix.binary, *path);
            if (file->state == MP_SOURCE_NEWER)
                decline_newer(editor, file);
            else if (neighbours && file->text)
                search_directory(editor, file->path, word, &searched, &found);
            else
                search_file(file, word, &searched, &found);
        }
    }
    return found;
}

static const char *with_line_ends(struct mp_editor *editor, const struct mp_source_file *file,
                                  const char *text)
{
    const char *first = strchr(file->text, '\n');
    if (!first || first == file->text || first[-1] != '\r')
        return text;
    char *copy = mp_arena_alloc(editor->arena, 2 * strlen(text) + 1), *to = copy;
    for (const char *from = text; *from; *to++ = *from++)
        if (*from == '\n' && (from == text || from[-1] != '\r'))
            *to++ = '\r';
    return copy;
}

bool mp_has_edit(const mp_edits *edits, const struct mp_edit *edit)
{
    mp_vec_each (known, edits)
        if (known->file->path == edit->file->path && known->start == edit->start &&
            known->end == edit->end && strcmp(known->text, edit->text) == 0)
            return true;
    return false;
}

void mp_replace_bytes(struct mp_editor *editor, struct mp_source_file *file, size_t start,
                      size_t end, const char *text)
{
    const struct mp_edit edit = {file, start, end, with_line_ends(editor, file, text),
                                 editor->edits.count};
    if (!mp_has_edit(&editor->edits, &edit))
        mp_vec_push(&editor->edits, edit);
}

void mp_replace(struct mp_editor *editor, mp_position at, size_t end, const char *text)
{
    const struct mp_token *first = mp_token_at(at.tokens, at.index),
                          *last = mp_token_at(at.tokens, end - 1);
    if (!first->kind || !last->kind || end <= at.index)
        mp_decline(editor, "the source in %s is not what memprof expects",
                   mp_basename(at.file->path));
    else
        mp_replace_bytes(editor, at.file, first->start, last->end, text);
}

static void insert(struct mp_editor *editor, mp_position at, bool after, const char *text)
{
    const struct mp_token *token = mp_token_at(at.tokens, at.index);
    const size_t offset = after ? token->end : token->start;
    if (token->kind)
        mp_replace_bytes(editor, at.file, offset, offset, text);
    else
        mp_decline(editor, "%s ends too soon", mp_basename(at.file->path));
}

void mp_insert_before(struct mp_editor *editor, mp_position at, const char *text)
{
    insert(editor, at, false, text);
}

void mp_insert_after(struct mp_editor *editor, mp_position at, const char *text)
{
    insert(editor, at, true, text);
}

bool mp_starts_line(mp_position at)
{
    const size_t start = mp_token_at(at.tokens, at.index)->start,
                 line = mp_line_start(at.file->text, start);
    return line + strspn(at.file->text + line, " \t") == start;
}

const char *mp_indent_of(struct mp_editor *editor, mp_position at)
{
    const char *line =
        at.file->text + mp_line_start(at.file->text, mp_token_at(at.tokens, at.index)->start);
    return mp_arena_text(editor->arena, line, strspn(line, " \t"));
}

void mp_insert_above(struct mp_editor *editor, mp_position at, const char *text)
{
    const char *source = at.file->text;
    if (!mp_starts_line(at)) {
        mp_insert_before(editor, at, MP_EDITOR_TEXT(editor, "%s ", text));
        return;
    }
    size_t start = mp_line_start(source, mp_token_at(at.tokens, at.index)->start);
    for (size_t above;
         start && (above = mp_line_start(source, start - 1),
                  mp_starts_with(source + above + strspn(source + above, " \t"), "//"));)
        start = above;
    mp_replace_bytes(editor, at.file, start, start,
                     MP_EDITOR_TEXT(editor, "%s%s\n", mp_indent_of(editor, at), text));
}

void mp_append(struct mp_editor *editor, struct mp_source_file *file, const char *text)
{
    const bool ended = file->size && file->text[file->size - 1] == '\n';
    mp_replace_bytes(editor, file, file->size, file->size,
                     MP_EDITOR_TEXT(editor, "%s\n%s", ended ? "" : "\n", text));
}

const char *mp_text_of(struct mp_editor *editor, mp_position at, size_t end)
{
    return mp_tokens_text(at.tokens, at.index, end, editor->arena);
}

const char *mp_bare_name(struct mp_editor *editor, Dwarf_Die *die)
{
    const char *name = die->addr ? dwarf_diename(die) : NULL;
    if (!name)
        return NULL;
    name =
        mp_arena_text(editor->arena, name + (*name == '&'), strcspn(name + (*name == '&'), "<["));
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* Collects the edits for one finding, or the reason why there can be none. */
#pragma once

#include "analysis/contention/contention.h"

struct mp_edit {
    struct mp_source_file *file;
    size_t start, end; /* the bytes that are replaced */
    const char *text;
    size_t order;
};

typedef MP_VEC(struct mp_edit) mp_edits;

bool mp_has_edit(const mp_edits *edits, const struct mp_edit *edit);

/* A token of a file. It is nowhere if `file` is NULL. */
typedef struct {
    struct mp_source_file *file;
    const struct mp_tokens *tokens;
    size_t index;
} mp_position;

struct mp_editor {
    struct mp_arena *arena;
    uint64_t line_size;
    const struct mp_finding *finding;
    struct mp_fix fix; /* the one at hand */
    mp_edits edits;
    const char *declined, *caution;
};

#define MP_EDITOR_TEXT(editor, ...) mp_arena_format((editor)->arena, __VA_ARGS__)

/* Keeps the first reason. It always gives false. */
bool mp_decline(struct mp_editor *editor, const char *format, ...) MP_PRINTF(2, 3);
/* As "queue.c:18". */
const char *mp_position_text(struct mp_editor *editor, mp_position at);

static inline mp_position mp_at(mp_position in, size_t index)
{
    return (mp_position){in.file, in.tokens, index};
}

/* Its first token. Declines if the file is a library's, is missing, or is newer than the binary. */
mp_position mp_open_source(struct mp_editor *editor, const char *path, const char *subject);

typedef MP_VEC(mp_position) mp_positions;

/*
 * Each place in the user's source that has this word, in the fix's language. Declines if one of the
 * binary's source files is newer than it. The caller frees the list.
 */
mp_positions mp_find_word(struct mp_editor *editor, const char *word);

/* In a text, "\n" stands for the file's own line end. An edit that is there already is dropped. */
void mp_replace_bytes(struct mp_editor *editor, struct mp_source_file *file, size_t start,
                      size_t end, const char *text);
/* Replaces the tokens from `at` up to `end`. */
void mp_replace(struct mp_editor *editor, mp_position at, size_t end, const char *text);
void mp_insert_before(struct mp_editor *editor, mp_position at, const char *text);
void mp_insert_after(struct mp_editor *editor, mp_position at, const char *text);
/* On a line of its own, above the token's line and the comments over that, if the token is first.
 */
void mp_insert_above(struct mp_editor *editor, mp_position at, const char *text);
void mp_append(struct mp_editor *editor, struct mp_source_file *file, const char *text);

bool mp_starts_line(mp_position at);
/* The white space that the token's line starts with. */
const char *mp_indent_of(struct mp_editor *editor, mp_position at);
const char *mp_text_of(struct mp_editor *editor, mp_position at, size_t end);
/* The name of a type or a variable, without its package or its type arguments. */
const char *mp_bare_name(struct mp_editor *editor, Dwarf_Die *die);

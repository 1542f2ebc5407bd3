#include "analysis/patch/c_arrays.h"

#include "analysis/patch/c_allocation.h"
#include "analysis/patch/c_syntax.h"
#include "analysis/patch/uses.h"

#include <ctype.h>
#include <dwarf.h>

#define TEXT(...) MP_EDITOR_TEXT(editor, __VA_ARGS__)

/* The first token of the declaration's type, after its storage class and its attributes. */
static size_t type_start(mp_position declarator)
{
    const struct mp_tokens *tokens = declarator.tokens;
    for (size_t i = mp_statement_start(declarator);; i++) {
        const struct mp_token *token = mp_token_at(tokens, i);
        const bool is_macro = mp_token_is_word(tokens, i + 1) && i + 1 < declarator.index &&
                              strspn(tokens->text + token->start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") ==
                                  token->end - token->start;
        if (MP_TOKEN_IS_ANY(tokens, i, "alignas", "_Alignas", "__attribute__"))
            i = mp_token_skip(tokens, i + 1) - 1;
        else if (!is_macro && !MP_TOKEN_IS_ANY(tokens, i, "static", "inline", "mutable",
                                               "thread_local", "_Thread_local", "__thread"))
            return i;
    }
}

static const char *wrapper_name(struct mp_editor *editor)
{
    const char *name = mp_bare_name(editor, &editor->fix.declaration);
    return editor->fix.language->id == MP_C
               ? TEXT("padded_%s", name)
               : TEXT("Padded%c%.*s", toupper((unsigned char)*name),
                      (int)MP_MAX(strlen(name) - (name[strlen(name) - 1] == '_'), 1) - 1, name + 1);
}

/* A container's second argument is the value of each element. */
static bool rewrite_arguments(struct mp_editor *editor, mp_position open)
{
    const struct mp_tokens *tokens = open.tokens;
    const size_t comma = MP_TOKEN_SEEK(tokens, open.index + 1, ","),
                 close = mp_token_skip(tokens, open.index) - 1;
    if (mp_token_is(tokens, open.index, "{"))
        return close == open.index + 1;
    if (comma == close)
        return true;
    const char *value = mp_text_of(editor, mp_at(open, comma + 1), close);
    const bool zero = MP_IS_ANY(value, "0", "0L", "0u", "0U", "0UL", "0LL", "0ULL", "0.0", "0.",
                                "0.0f", "0.f", "false", "nullptr");
    if (!zero && !(close == comma + 2 && isdigit((unsigned char)*value) && strlen(value) < 3))
        return false; /* braces might narrow it */
    mp_replace(editor, mp_at(open, comma + 1), close,
               TEXT("%s{%s}", wrapper_name(editor), zero ? "" : value));
    return true;
}

/* Puts the wrapper in place of the element's type in a container or a new. Gives that type, or
 * NULL. */
static const char *retype(struct mp_editor *editor, mp_position from, size_t end)
{
    const struct mp_tokens *tokens = from.tokens;
    const char *element = NULL;
    for (size_t i = from.index; i < end; i++) {
        size_t first = i + 2, stop;
        if (mp_token_is(tokens, i, "new") && mp_token_is_word(tokens, i + 1))
            stop = MP_TOKEN_SEEK(tokens, first = i + 1, "[", ";");
        else if (MP_TOKEN_IS_ANY(tokens, i, "vector", "array", "unique_ptr", "make_unique") &&
                 mp_token_is(tokens, i + 1, "<"))
            stop = mp_template_argument_end(tokens, first);
        else
            continue;
        stop -= MP_TOKENS_ARE(tokens, stop - 2, "[", "]") ? 2 : 0;
        element = mp_text_of(editor, mp_at(from, first), stop);
        mp_replace(editor, mp_at(from, first), stop, wrapper_name(editor));
        if (mp_token_is(tokens, i, "vector") && MP_TOKENS_ARE(tokens, stop, ">", "(") &&
            !rewrite_arguments(editor, mp_at(from, stop + 1)))
            return NULL;
        i = stop;
    }
    return element;
}

/* Makes "(long *)malloc(n * sizeof(long))" allocate wrappers, for the pointer `target`. */
static bool reallocate(struct mp_editor *editor, mp_position value, const char *target)
{
    const struct mp_tokens *tokens = value.tokens;
    const size_t end = MP_TOKEN_SEEK(tokens, value.index, ";");
    size_t call = value.index;
    while (call < end && !MP_TOKEN_IS_ANY(tokens, call, "malloc", "calloc", "aligned_alloc"))
        call++;
    if (call == end)
        return MP_TOKEN_IS_ANY(tokens, value.index, "NULL", "nullptr") ||
               retype(editor, value, end);
    const size_t size = mp_token_find(tokens, call, end, "sizeof");
    const size_t after =
        mp_token_is(tokens, size + 1, "(") ? mp_token_skip(tokens, size + 1) : size + 1;
    if (size == MP_NO_TOKEN || mp_token_find(tokens, size + 1, end, "sizeof") != MP_NO_TOKEN)
        return false;
    if (after > size + 1 && !mp_token_is(tokens, size + 2, "*"))
        mp_replace(editor, mp_at(value, size + 2), after - 1, TEXT("*%s", target));
    const char *cast = editor->fix.language->id == MP_C ? "void *" : TEXT("decltype(%s)", target);
    if (mp_token_is(tokens, value.index, "("))
        mp_replace(editor, mp_at(value, value.index + 1), mp_token_skip(tokens, value.index) - 1,
                   cast);
    else if (mp_token_is(tokens, value.index + 1, "<"))
        mp_replace(editor, mp_at(value, value.index + 2),
                   mp_template_argument_end(tokens, value.index + 2), cast);
    mp_align_call(editor, mp_at(value, call));
    return true;
}

static bool refill(struct mp_editor *editor, mp_position name)
{
    const struct mp_tokens *tokens = name.tokens;
    const size_t next = name.index + 1;
    if (mp_token_is(tokens, next, "="))
        return reallocate(editor, mp_at(name, next + 1),
                          mp_text_of(editor, mp_at(name, mp_statement_start(name)), next));
    if (mp_token_is(tokens, next, ".") && MP_TOKEN_IS_ANY(tokens, next + 1, "resize", "assign"))
        return rewrite_arguments(editor, mp_at(name, next + 2));
    /* A constructor's initialiser. */
    if (!MP_TOKEN_IS_ANY(tokens, name.index - 1, ":", ",") ||
        !MP_TOKEN_IS_ANY(tokens, next, "(", "{"))
        return false;
    return retype(editor, mp_at(name, next), mp_token_skip(tokens, next)) ||
           rewrite_arguments(editor, mp_at(name, next));
}

static size_t skip_subscripts(const struct mp_tokens *tokens, size_t index, size_t most)
{
    for (; most && mp_token_is(tokens, index, "["); most--)
        index = mp_token_skip(tokens, index);
    return index;
}

/* Puts braces around each value of a list, after any designator. */
static bool brace_values(struct mp_editor *editor, mp_position open)
{
    const size_t close = mp_token_skip(open.tokens, open.index) - 1;
    for (size_t first = open.index + 1, end; first < close; first = end + 1) {
        end = MP_TOKEN_SEEK(open.tokens, first, ",");
        first =
            mp_token_is(open.tokens, first, "[") ? mp_token_skip(open.tokens, first) + 1 : first;
        mp_insert_before(editor, mp_at(open, first), "{");
        mp_insert_after(editor, mp_at(open, end - 1), "}");
    }
    return mp_token_is(open.tokens, open.index, "{");
}

/* Zeros are right for the wrappers too. Other values can be kept only in a plain list. */
static bool rewrite_initialiser(struct mp_editor *editor, mp_position at, bool plain_list)
{
    const struct mp_tokens *tokens = at.tokens;
    while (mp_token_is(tokens, at.index, "__attribute__"))
        at.index = mp_token_skip(tokens, at.index + 1);
    at.index += mp_token_is(tokens, at.index, "=");
    if (mp_token_is(tokens, at.index, ";"))
        return true;
    const size_t end = mp_token_skip(tokens, at.index);
    for (size_t i = at.index; i < end; i++)
        if (!MP_TOKEN_IS_ANY(tokens, i, "{", "}", "0", ",", "."))
            return plain_list && brace_values(editor, at);
    mp_replace(editor, at, end, editor->fix.language->id == MP_C ? "{0}" : "{}");
    return true;
}

/* Makes "long counts[4][3]" into "struct { alignas(64) long value[3]; } counts[4]". */
static bool wrap_array(struct mp_editor *editor, mp_position name)
{
    const struct mp_tokens *tokens = name.tokens;
    const size_t row = skip_subscripts(tokens, name.index + 1, editor->fix.rank),
                 end = skip_subscripts(tokens, row, SIZE_MAX);
    mp_insert_before(editor, mp_at(name, type_start(name)),
                     TEXT("struct { %s ", mp_alignas(editor, name)));
    mp_insert_before(editor, name, TEXT("value%s; } ", mp_text_of(editor, mp_at(name, row), end)));
    if (end > row)
        mp_replace(editor, mp_at(name, row), end, "");
    return !mp_token_is(tokens, name.index + 2, "]") &&
           rewrite_initialiser(editor, mp_at(name, end), editor->fix.rank == 1 && end == row);
}

static bool wrap_pointer(struct mp_editor *editor, mp_position name)
{
    const size_t next = name.index + 1;
    mp_insert_before(editor, mp_at(name, type_start(name)),
                     TEXT("struct %s { %s ", wrapper_name(editor), mp_alignas(editor, name)));
    const mp_position star = mp_at(name, name.index - 1);
    const bool spaced =
        mp_token_at(name.tokens, star.index)->start > mp_token_at(name.tokens, star.index - 1)->end;
    mp_insert_before(editor, star, spaced ? "value; } " : " value; }");
    return mp_token_is(name.tokens, next, ";") ||
           (mp_token_is(name.tokens, next, "=") &&
            reallocate(editor, mp_at(name, next + 1), mp_text_of(editor, name, next)));
}

static bool wrap_container(struct mp_editor *editor, mp_position name)
{
    const mp_position start = mp_at(name, mp_statement_start(name));
    const size_t next = name.index + 1;
    const char *element = retype(editor, start, MP_TOKEN_SEEK(name.tokens, name.index, ";"));
    if (element)
        mp_insert_above(editor, start,
                        TEXT("struct %s %s { %s value; };", mp_alignas(editor, name),
                             wrapper_name(editor), element));
    if (MP_TOKENS_ARE(name.tokens, next, "=", "{") || mp_token_is(name.tokens, next, "{"))
        return element && rewrite_initialiser(editor, mp_at(name, next), false) &&
               mp_token_find(name.tokens, start.index, next, "array") != MP_NO_TOKEN;
    return element &&
           (!mp_token_is(name.tokens, next, "(") || mp_token_is(name.tokens, next + 1, "new") ||
            rewrite_arguments(editor, mp_at(name, next)));
}

void mp_wrap_elements(struct mp_editor *editor)
{
    const mp_position name = mp_find_declarator(editor, &editor->fix.declaration);
    if (!name.file)
        return;
    const struct mp_tokens *tokens = name.tokens;
    const bool is_array = mp_token_is(tokens, name.index + 1, "["),
               is_pointer = mp_token_is(tokens, name.index - 1, "*") &&
                            !mp_token_is(tokens, name.index - 2, "auto");
    if (mp_has_company(name) || mp_token_is(tokens, mp_token_at(tokens, name.index)->parent, "(") ||
        MP_TOKEN_IS_ANY(tokens, name.index - 1, "&", "::") ||
        (!is_array && editor->fix.rank != 1) ||
        !(is_array     ? wrap_array(editor, name)
          : is_pointer ? wrap_pointer(editor, name)
                       : wrap_container(editor, name)))
        mp_decline(editor, "memprof cannot rewrite the declaration at %s",
                   mp_position_text(editor, name));
    mp_rewrite_uses(editor, name, refill);
    /* A pointer's block has been seen to. An array may lie in a struct that has one. */
    if (is_array || editor->fix.origin == NULL || editor->fix.origin->contents.follows_type)
        mp_follow_type(editor);
}

/* Takes a member's line with it, unless something else is there. */
static void remove_declaration(struct mp_editor *editor, mp_position start, size_t last)
{
    const char *text = start.file->text;
    size_t from = mp_token_at(start.tokens, start.index)->start,
           to = mp_token_at(start.tokens, last)->end;
    to += strspn(text + to, " \t\r");
    if (mp_starts_line(start) && text[to] == '\n') {
        from = mp_line_start(text, from);
        to++;
    }
    mp_replace_bytes(editor, start.file, from, to, "");
}

/* Whatever copies or clears whole elements would miss the member. */
static void check_whole_uses(struct mp_editor *editor, mp_position array, const char *name)
{
    MP_AUTOVEC mp_positions uses = mp_find_uses(editor, array, &editor->fix.declaration);
    mp_vec_each (use, &uses) {
        const size_t next = skip_subscripts(use->tokens, use->index + 1, 1),
                     call = mp_token_at(use->tokens, use->index)->parent - 1;
        if (!mp_token_is(use->tokens, next, ".") &&
            (mp_token_is(use->tokens, next, "=") || mp_token_is_word(use->tokens, call)))
            mp_decline(editor, "%s is used as a whole at %s", name, mp_position_text(editor, *use));
    }
}

void mp_move_member(struct mp_editor *editor)
{
    const mp_position member = mp_find_declarator(editor, &editor->fix.member),
                      array = mp_find_declarator(editor, &editor->fix.declaration);
    if (!member.file || !array.file)
        return;
    const char *own = mp_text_of(editor, member, member.index + 1),
               *name = mp_text_of(editor, array, array.index + 1),
               *moved = TEXT("%s_%s", name, own);
    const size_t end = skip_subscripts(array.tokens, array.index + 1, 1);
    if (editor->fix.rank != 1 || end == array.index + 1 || !mp_token_is(array.tokens, end, ";") ||
        mp_has_company(member) || mp_has_company(array) ||
        !mp_token_is(member.tokens, member.index + 1, ";")) {
        mp_decline(editor, "memprof moves only a plain member out of a plain array");
        return;
    }
    const mp_position first = mp_at(member, mp_statement_start(member)),
                      start = mp_at(array, mp_statement_start(array));
    remove_declaration(editor, first, member.index + 1);
    const char *storage = mp_text_of(editor, start, type_start(array));
    mp_insert_after(editor, mp_at(array, end),
                    TEXT("\n%s%s%sstruct { %s %s value; } %s%s;", mp_indent_of(editor, start),
                         storage, *storage ? " " : "", mp_alignas(editor, array),
                         mp_text_of(editor, first, member.index), moved,
                         mp_text_of(editor, mp_at(array, array.index + 1), end)));
    MP_AUTOVEC mp_positions uses = mp_find_uses(editor, member, &editor->fix.member);
    mp_vec_each (use, &uses) {
        const size_t owner = mp_token_at(use->tokens, use->index - 2)->partner - 1;
        if (MP_TOKENS_ARE(use->tokens, use->index - 2, "]", ".") &&
            mp_token_is(use->tokens, owner, name)) {
            mp_replace(editor, mp_at(*use, owner), owner + 1, moved);
            mp_replace(editor, *use, use->index + 1, "value");
        } else if (MP_TOKEN_IS_ANY(use->tokens, use->index - 1, ".", "->") ||
                   editor->fix.language->id == MP_CPP) {
            mp_decline(editor, "%s is reached at %s without its index in %s", own,
                       mp_position_text(editor, *use), name);
        }
    }
    check_whole_uses(editor, array, name);
    editor->fix.type = (Dwarf_Die){0};
    mp_follow_type(editor);
}

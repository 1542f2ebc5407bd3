#include "analysis/patch/edit_go.h"

#include "analysis/contention/advice.h"
#include "analysis/patch/uses.h"

#include <ctype.h>
#include <dwarf.h>
#include <inttypes.h>

#define TEXT(...) MP_EDITOR_TEXT(editor, __VA_ARGS__)

/* The name of a field in a struct's body, or the last word of an embedded type; else MP_NO_TOKEN.
 */
static size_t find_field(mp_position body, const char *name)
{
    const struct mp_tokens *tokens = body.tokens;
    for (size_t i = body.index + 1;
         (i = MP_TOKEN_SEEK(tokens, i, name)) < mp_token_skip(tokens, body.index) - 1; i++) {
        size_t first = i - (mp_token_is(tokens, i - 1, ".") ? 2 : 0);
        first -= mp_token_is(tokens, first - 1, "*");
        if (MP_TOKEN_IS_ANY(tokens, first - 1, "{", ";", ",") || mp_starts_line(mp_at(body, first)))
            return first;
    }
    return MP_NO_TOKEN;
}

static bool has_fields_of(mp_position body, Dwarf_Die *type)
{
    for (struct mp_part part = {0}; mp_type_next_member(type, &part);)
        if (part.name && find_field(body, part.name) == MP_NO_TOKEN)
            return false;
    return true;
}

/* A literal without keys lists every field, so it would not compile with one more. */
static bool lacks_keys(const struct mp_tokens *tokens, size_t brace)
{
    return mp_token_is(tokens, brace, "{") && !mp_token_is(tokens, brace + 1, "}") &&
           !mp_token_is(tokens, brace + 2, ":");
}

static void add_keys(struct mp_editor *editor, mp_position brace, Dwarf_Die *type)
{
    if (!lacks_keys(brace.tokens, brace.index))
        return;
    const size_t close = mp_token_skip(brace.tokens, brace.index) - 1;
    size_t value = brace.index + 1;
    for (struct mp_part part = {0}; mp_type_next_member(type, &part);
         value = MP_TOKEN_SEEK(brace.tokens, value, ",") + 1) {
        if (!part.name || strcmp(part.name, "_") == 0 || value >= close) {
            mp_decline(editor, "the literal at %s has no keys, and cannot be given any",
                       mp_position_text(editor, brace));
            return;
        }
        mp_insert_before(editor, mp_at(brace, value), TEXT("%s: ", part.name));
    }
}

/* For a place that has the type's name. In an array's literal, each element may leave that out. */
static void key_literals(struct mp_editor *editor, mp_position name, Dwarf_Die *type)
{
    const struct mp_tokens *tokens = name.tokens;
    const size_t brace = name.index + 1,
                 before = name.index - 1 - mp_token_is(tokens, name.index - 1, "*");
    if (!mp_token_is(tokens, brace, "{") ||
        mp_token_at(tokens, brace)->start > mp_token_at(tokens, name.index)->end)
        return;
    if (!mp_token_is(tokens, before, "]")) {
        add_keys(editor, mp_at(name, brace), type);
        return;
    }
    if (mp_token_is(tokens, tokens->list.at[before].partner - 1, "]") &&
        !mp_token_is(tokens, brace + 1, "}"))
        mp_decline(editor, "the literal at %s has several dimensions",
                   mp_position_text(editor, name));
    for (size_t i = brace + 1; mp_token_is(tokens, i = MP_TOKEN_SEEK(tokens, i, "{"), "{");
         i = mp_token_skip(tokens, i))
        if (!mp_token_is_word(tokens, i - 1))
            add_keys(editor, mp_at(name, i), type);
}

/* A struct converts only to one with the same fields. */
static void check_conversions(struct mp_editor *editor, mp_position body, Dwarf_Die *type)
{
    MP_AUTOVEC mp_positions structs = mp_find_word(editor, "struct");
    mp_vec_each (other, &structs) {
        const mp_position twin = mp_at(*other, other->index + 1);
        if ((twin.file == body.file && twin.index == body.index) || !has_fields_of(twin, type))
            continue;
        for (const mp_position *each = &body; each; each = each == &body ? &twin : NULL) {
            const char *name = mp_text_of(editor, mp_at(*each, each->index - 2), each->index - 1);
            MP_AUTOVEC mp_positions uses = mp_find_word(editor, name);
            mp_vec_each (use, &uses)
                if (mp_token_is_word(use->tokens, use->index) &&
                    (mp_token_is(use->tokens, use->index + 1, "(") ||
                     MP_TOKENS_ARE(use->tokens, use->index - 1, "*", name, ")", "(")))
                    mp_decline(editor,
                               "the conversion at %s may need the struct's fields as they are",
                               mp_position_text(editor, *use));
        }
    }
    if (MP_CONTAINS_ANY(body.file->text, "%+v", "%#v"))
        editor->caution = "If the struct is printed with %v, the padding is printed too.";
}

/*
 * Go's DWARF does not say where a type is declared, so it is found by its name and its fields. If
 * it `grows` by a field, its literals get keys.
 */
static mp_position find_struct(struct mp_editor *editor, Dwarf_Die *type, bool grows)
{
    const char *full = dwarf_diename(type),
               *name = full && !strchr(full, '{') ? mp_bare_name(editor, type) : NULL;
    MP_AUTOVEC mp_positions words = mp_find_word(editor, name ? name : "struct");
    mp_position found = {0};
    size_t count = 0;
    mp_vec_each (word, &words) {
        size_t keyword = word->index + (name != NULL);
        keyword = mp_token_is(word->tokens, keyword, "[") ? mp_token_skip(word->tokens, keyword)
                                                          : keyword;
        if (MP_TOKENS_ARE(word->tokens, keyword, "struct", "{") &&
            has_fields_of(mp_at(*word, keyword + 1), type) && !count++)
            found = mp_at(*word, keyword + 1);
        if (name && grows)
            key_literals(editor, *word, type);
    }
    if (count != 1)
        mp_decline(editor,
                   count ? "several structs could be %s"
                         : "the definition of %s was not found in the source",
                   name ? name : "the struct");
    else if (!name && grows)
        add_keys(editor, mp_at(found, mp_token_skip(found.tokens, found.index)), type);
    if (count == 1 && grows)
        check_conversions(editor, found, type);
    return count == 1 ? found : (mp_position){0};
}

/* A blank field, whose type is in the column of that of the field at `beside`. */
static const char *padding(struct mp_editor *editor, mp_position beside, uint64_t size)
{
    size_t type = beside.index + 1;
    while (mp_token_is(beside.tokens, type, ","))
        type += 2;
    const struct mp_token *name = mp_token_at(beside.tokens, beside.index),
                          *next = mp_token_at(beside.tokens, type);
    const bool lined_up = mp_starts_line(beside) && next->line == name->line &&
                          !mp_token_is(beside.tokens, type, ".");
    return TEXT("%-*s[%" PRIu64 "]byte", lined_up ? (int)MP_MAX(next->start - name->start, 2) : 2,
                "_", size);
}

/* The token after a field's type and tag. */
static size_t field_end(const struct mp_tokens *tokens, size_t index)
{
    const unsigned line = mp_token_at(tokens, index)->line;
    while (mp_token_at(tokens, index)->line == line && !MP_TOKEN_IS_ANY(tokens, index, ";", "}"))
        index = mp_token_skip(tokens, index);
    return index;
}

static void pad_before_field(struct mp_editor *editor)
{
    const mp_position body = find_struct(editor, &editor->fix.type, true);
    const size_t index = body.file ? find_field(body, editor->fix.name) : MP_NO_TOKEN;
    if (index == MP_NO_TOKEN)
        return;
    const mp_position field = mp_at(body, index);
    const char *pad = padding(editor, field, editor->line_size);
    if (!mp_token_is(body.tokens, index - 1, ",")) {
        mp_insert_above(editor, field, mp_starts_line(field) ? pad : TEXT("%s;", pad));
        return;
    }
    /* "a, b int64" becomes two declarations. */
    size_t type = index + 1;
    while (mp_token_is(body.tokens, type, ","))
        type += 2;
    const char *gap = mp_starts_line(mp_at(body, body.index + 1))
                          ? TEXT("\n%s", mp_indent_of(editor, field))
                          : "; ";
    mp_replace(editor, mp_at(body, index - 1), index + 1,
               TEXT(" %s%s%s%s%s",
                    mp_text_of(editor, mp_at(body, type), field_end(body.tokens, type)), gap, pad,
                    gap, editor->fix.name));
}

static void pad_struct(struct mp_editor *editor)
{
    const mp_position body = find_struct(editor, &editor->fix.type, true);
    if (!body.file)
        return;
    const mp_position first = mp_at(body, body.index + 1),
                      close = mp_at(body, mp_token_skip(body.tokens, body.index) - 1);
    const char *pad =
        padding(editor, first, mp_unaligned_padding(editor->fix.element_size, editor->line_size));
    const size_t offset =
        mp_line_start(body.file->text, mp_token_at(body.tokens, close.index)->start);
    if (mp_starts_line(close))
        mp_replace_bytes(editor, body.file, offset, offset,
                         TEXT("%s%s\n", mp_indent_of(editor, first), pad));
    else
        mp_insert_after(editor, mp_at(body, close.index - 1), TEXT("; %s", pad));
}

static const char *wrapper_name(struct mp_editor *editor)
{
    const char *name = mp_bare_name(editor, &editor->fix.declaration);
    return TEXT("padded%c%s", toupper((unsigned char)*name), name + 1);
}

/* Puts the wrapper in place of the element in "[]int64", "[8]int64" or "make([]int64, n)". */
static const char *retype(struct mp_editor *editor, mp_position at)
{
    const struct mp_tokens *tokens = at.tokens;
    at.index += MP_TOKEN_IS_ANY(tokens, at.index, "=", ":=", ":");
    at.index += MP_TOKENS_ARE(tokens, at.index, "make", "(") ? 2 : 0;
    for (unsigned i = 0; i < editor->fix.rank; i++) {
        if (!mp_token_is(tokens, at.index, "["))
            return NULL;
        at.index = mp_token_skip(tokens, at.index);
    }
    size_t end = at.index;
    while (MP_TOKEN_IS_ANY(tokens, end, "[", "*"))
        end = mp_token_skip(tokens, end);
    end += mp_token_is(tokens, end + 1, ".") ? 3 : 1;
    if (MP_TOKEN_IS_ANY(tokens, end, "=", "[") || lacks_keys(tokens, end))
        return NULL;
    mp_replace(editor, at, end, wrapper_name(editor));
    return mp_text_of(editor, at, end);
}

static bool refill(struct mp_editor *editor, mp_position name)
{
    return MP_TOKEN_IS_ANY(name.tokens, name.index + 1, "=", ":") &&
           retype(editor, mp_at(name, name.index + 1));
}

/* A field, a variable of the package, or the last local of that name before the access. */
static mp_position find_array(struct mp_editor *editor, const char *name)
{
    struct mp_fix *fix = &editor->fix;
    if (dwarf_tag(&fix->declaration) == DW_TAG_member) {
        const mp_position body = find_struct(editor, &fix->owner, false);
        return body.file ? mp_at(body, find_field(body, name)) : body;
    }
    MP_AUTOVEC mp_positions words = mp_find_word(editor, name);
    const bool global = dwarf_hasattr(&fix->declaration, DW_AT_external);
    const mp_position file =
        global ? (mp_position){0} : mp_open_source(editor, fix->use.path, name);
    mp_position found = {0};
    mp_vec_each (word, &words) {
        const struct mp_token *token = mp_token_at(word->tokens, word->index);
        const bool in_group =
            mp_token_is(word->tokens, token->parent - 1, "var") && mp_starts_line(*word);
        const size_t scope = in_group ? word->tokens->list.at[token->parent].parent : token->parent;
        if (!in_group && !mp_token_is(word->tokens, word->index - 1, "var") &&
            !mp_token_is(word->tokens, word->index + 1, ":="))
            continue;
        if (global
                ? scope == MP_NO_TOKEN
                : word->file == file.file && token->line <= fix->use.line && scope != MP_NO_TOKEN &&
                      mp_token_at(word->tokens, word->tokens->list.at[scope].partner)->line >=
                          fix->use.line)
            found = *word;
    }
    return found;
}

static void wrap_elements(struct mp_editor *editor)
{
    const char *name = mp_bare_name(editor, &editor->fix.declaration);
    const mp_position array =
        name && *name && dwarf_tag(&editor->fix.declaration) != DW_TAG_formal_parameter
            ? find_array(editor, name)
            : (mp_position){0};
    const char *element = array.file && !mp_token_is(array.tokens, array.index - 1, ",")
                              ? retype(editor, mp_at(array, array.index + 1))
                              : NULL;
    if (!element) {
        mp_decline(editor, "the declaration of the array is not known");
        return;
    }
    mp_append(editor, array.file,
              TEXT("// %s keeps each value off the cache lines of its neighbours.\n"
                   "type %s struct {\n\tvalue %s\n\t_     [%" PRIu64 "]byte\n}\n",
                   wrapper_name(editor), wrapper_name(editor), element,
                   mp_unaligned_padding(editor->fix.element_size, editor->line_size)));
    mp_rewrite_uses(editor, array, refill);
}

void mp_edit_go(struct mp_editor *editor)
{
    switch (editor->fix.action) {
    case MP_ALIGN_MEMBER: pad_before_field(editor); break;
    case MP_ALIGN_TYPE: pad_struct(editor); break;
    case MP_WRAP_ELEMENTS: wrap_elements(editor); break;
    case MP_ALIGN_VARIABLE:
        mp_decline(editor, "Go cannot align a variable, so each use of these would have to change");
        break;
    default:
        mp_decline(editor, "the fix is in the code that uses the data, and not in a declaration");
        break;
    }
}

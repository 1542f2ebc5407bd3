#include "analysis/patch/edit_rust.h"

#include <dwarf.h>
#include <inttypes.h>

#define TEXT(...) MP_EDITOR_TEXT(editor, __VA_ARGS__)

/* Defines CachePadded as crossbeam has it, unless the file knows that name already. */
static void require_wrapper(struct mp_editor *editor, mp_position use)
{
    const struct mp_tokens *tokens = use.tokens;
    const size_t known = mp_token_find(tokens, 0, SIZE_MAX, "CachePadded");
    for (size_t scope = use.index; (scope = mp_token_at(tokens, scope)->parent) != MP_NO_TOKEN;)
        if (mp_token_is(tokens, scope - 2, "mod") &&
            !MP_TOKENS_ARE(tokens, scope + 1, "use", "super", "::", "*"))
            mp_decline(editor, "%s is in an inline module, which would not see the wrapper",
                       mp_position_text(editor, use));
    if (known != MP_NO_TOKEN)
        return;
    const char *debug =
        !MP_CONTAINS_ANY(tokens->text, "Debug", "?}")
            ? ""
            : "\nimpl<T: std::fmt::Debug> std::fmt::Debug for CachePadded<T> {\n"
              "    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {\n"
              "        self.padded_value.fmt(f)\n    }\n}\n";
    mp_append(
        editor, use.file,
        TEXT(
            "/// Gives a value cache lines of its own.\n"
            "#[derive(Clone, Copy, Default)]\n#[repr(align(%" PRIu64 "))]\n"
            "pub struct CachePadded<T> {\n    padded_value: T,\n}\n\n"
            "impl<T> CachePadded<T> {\n    #[allow(dead_code)]\n"
            "    pub const fn new(padded_value: T) -> Self {\n        Self { padded_value }\n    "
            "}\n}\n\n"
            "impl<T> std::ops::Deref for CachePadded<T> {\n    type Target = T;\n"
            "    fn deref(&self) -> &T {\n        &self.padded_value\n    }\n}\n\n"
            "impl<T> std::ops::DerefMut for CachePadded<T> {\n"
            "    fn deref_mut(&mut self) -> &mut T {\n        &mut self.padded_value\n    }\n}\n%s",
            editor->line_size, debug));
}

static const char *constructor(struct mp_editor *editor, mp_position use)
{
    require_wrapper(editor, use);
    return strstr(use.tokens->text, "struct CachePadded<T>(") ? "CachePadded" : "CachePadded::new";
}

static void wrap_type(struct mp_editor *editor, mp_position first, size_t end)
{
    require_wrapper(editor, first);
    mp_insert_before(editor, first, "CachePadded<");
    mp_insert_after(editor, mp_at(first, end - 1), ">");
}

static void wrap_value(struct mp_editor *editor, mp_position first, size_t end)
{
    mp_insert_before(editor, first, TEXT("%s(", constructor(editor, first)));
    mp_insert_after(editor, mp_at(first, end - 1), ")");
}

static size_t body_of(mp_position name)
{
    return MP_TOKEN_SEEK(name.tokens, name.index, "{", "(", ";");
}

/* The field's name in a struct's body or literal, or MP_NO_TOKEN. */
static size_t find_field(const struct mp_tokens *tokens, size_t body, const char *name)
{
    for (size_t i = body + 1; mp_token_is(tokens, i = MP_TOKEN_SEEK(tokens, i, name), name); i++)
        if (MP_TOKEN_IS_ANY(tokens, i + 1, ":", ",", "}") &&
            MP_TOKEN_IS_ANY(tokens, i - 1, "{", ",", "pub", ")", "]"))
            return i;
    return MP_NO_TOKEN;
}

/* rustc does not say where a type is declared, so it is found by its name and its fields. */
static mp_position find_struct(struct mp_editor *editor, Dwarf_Die *type)
{
    const char *name = mp_bare_name(editor, type);
    MP_AUTOVEC mp_positions words = name ? mp_find_word(editor, name) : (mp_positions){0};
    mp_position found = {0};
    size_t count = 0;
    mp_vec_each (word, &words) {
        bool matches = MP_TOKEN_IS_ANY(word->tokens, word->index - 1, "struct", "enum");
        const size_t body = body_of(*word);
        for (struct mp_part part = {0}; matches && mp_type_next_member(type, &part);)
            matches = mp_token_is(word->tokens, body, "(") || !part.name ||
                      find_field(word->tokens, body, part.name) != MP_NO_TOKEN;
        if (matches && !count++)
            found = *word;
    }
    if (count != 1)
        mp_decline(editor,
                   count ? "several structs could be %s"
                         : "%s is not defined in the program's own source, or comes out of a macro",
                   name ? name : "the type");
    return count == 1 ? found : (mp_position){0};
}

/* The first token of an item after its attributes, and with `attributes` the first of those. */
static size_t item_start(mp_position name, bool attributes)
{
    const struct mp_tokens *tokens = name.tokens;
    size_t start = name.index - 1;
    if (mp_token_is(tokens, start - 1, ")") &&
        mp_token_is(tokens, tokens->list.at[start - 1].partner - 1, "pub"))
        start = tokens->list.at[start - 1].partner;
    start -= mp_token_is(tokens, start - 1, "pub");
    while (attributes && mp_token_is(tokens, start - 1, "]") &&
           mp_token_is(tokens, tokens->list.at[start - 1].partner - 1, "#"))
        start = tokens->list.at[start - 1].partner - 1;
    return start;
}

static void align_struct(struct mp_editor *editor)
{
    const mp_position name = find_struct(editor, &editor->fix.type);
    if (!name.file)
        return;
    const mp_position item = mp_at(name, item_start(name, false));
    for (size_t i = item_start(name, true); i < item.index; i++)
        if (MP_TOKEN_IS_ANY(name.tokens, i, "packed", "transparent"))
            mp_decline(editor, "the struct at %s has a repr that cannot be aligned",
                       mp_position_text(editor, name));
    mp_insert_before(editor, item,
                     TEXT("#[repr(align(%" PRIu64 "))]%s", editor->line_size,
                          mp_starts_line(item) ? TEXT("\n%s", mp_indent_of(editor, item)) : " "));
}

static bool is_pattern(const struct mp_tokens *tokens, size_t body)
{
    size_t next = mp_token_skip(tokens, body);
    while (mp_token_is(tokens, next, ")"))
        next++;
    return MP_TOKEN_IS_ANY(tokens, next, "=", "=>", "in", ":", "if") ||
           mp_token_is(tokens, body - 2, "let");
}

/* Whether the braces at `body` are a literal of the struct, and not its definition or a pattern. */
static bool is_literal_of(const struct mp_tokens *tokens, size_t body, const char *name)
{
    if (mp_token_is(tokens, body - 2, "struct") || is_pattern(tokens, body))
        return false;
    for (size_t scope = body; mp_token_is(tokens, body - 1, "Self") &&
                              (scope = mp_token_at(tokens, scope)->parent) != MP_NO_TOKEN;) {
        size_t head = scope;
        while (head && !MP_TOKEN_IS_ANY(tokens, head - 1, "}", ";", "{"))
            head--;
        const size_t keyword = mp_token_find(tokens, head, scope, "impl");
        if (keyword != MP_NO_TOKEN && mp_token_find(tokens, head, keyword, "fn") == MP_NO_TOKEN)
            return mp_token_find(tokens, keyword, scope, name) != MP_NO_TOKEN;
    }
    return mp_token_is(tokens, body - 1, name);
}

/* A wrapper stands in for its value only before a method or a field, and where it is borrowed. */
static bool is_seen_through(const struct mp_tokens *tokens, size_t index)
{
    size_t start = index;
    while (MP_TOKEN_IS_ANY(tokens, start - 1, ".", "::") && start >= 2)
        start = MP_TOKEN_IS_ANY(tokens, start - 2, "]", ")")
                    ? MP_MAX(tokens->list.at[start - 2].partner, 1) - 1
                    : start - 2;
    if (MP_TOKENS_ARE(tokens, index + 1, ".", "into_inner"))
        return false;
    return MP_TOKEN_IS_ANY(tokens, index + 1, ".", "(", "[") ||
           MP_TOKEN_IS_ANY(tokens, start - 1, "&", "mut");
}

static void wrap_field_uses(struct mp_editor *editor, mp_position definition, const char *field)
{
    const char *name = mp_text_of(editor, definition, definition.index + 1);
    MP_AUTOVEC mp_positions uses = mp_find_word(editor, field);
    mp_vec_each (use, &uses) {
        const struct mp_tokens *tokens = use->tokens;
        const size_t body = mp_token_at(tokens, use->index)->parent;
        if (mp_token_is(tokens, use->index - 1, ".") && !is_seen_through(tokens, use->index))
            mp_decline(editor, "%s is used by value at %s", field, mp_position_text(editor, *use));
        if (!mp_token_is(tokens, body, "{") || find_field(tokens, body, field) != use->index)
            continue;
        if (is_pattern(tokens, body) && MP_TOKEN_IS_ANY(tokens, body - 1, name, "Self"))
            mp_decline(editor, "the pattern at %s may take %s by value",
                       mp_position_text(editor, *use), field);
        if (!is_literal_of(tokens, body, name))
            continue;
        if (use->file != definition.file)
            mp_decline(editor, "%s is built in another file, at %s", name,
                       mp_position_text(editor, *use));
        else if (mp_token_is(tokens, use->index + 1, ":"))
            wrap_value(editor, mp_at(*use, use->index + 2), MP_TOKEN_SEEK(tokens, use->index, ","));
        else
            mp_insert_after(editor, *use, TEXT(": %s(%s)", constructor(editor, *use), field));
    }
}

static void wrap_field(struct mp_editor *editor)
{
    Dwarf_Die type;
    const mp_position name = find_struct(editor, &editor->fix.type);
    if (!name.file)
        return;
    const struct mp_tokens *tokens = name.tokens;
    const size_t field = find_field(tokens, body_of(name), editor->fix.name);
    if (field == MP_NO_TOKEN || !mp_type_of(&editor->fix.member, &type) ||
        !(mp_type_is_record(&type) || mp_type_is_array(&type))) {
        mp_decline(editor,
                   "%s is a plain value or has no name, so each use of it would have to change",
                   editor->fix.name);
        return;
    }
    for (size_t i = item_start(name, true); i < name.index; i++)
        if (mp_token_is(tokens, tokens->list.at[i].parent - 1, "derive") &&
            mp_token_is_word(tokens, i) &&
            !MP_TOKEN_IS_ANY(tokens, i, "Debug", "Default", "Clone", "Copy"))
            mp_decline(editor, "the struct derives %s, which the wrapper lacks",
                       mp_text_of(editor, mp_at(name, i), i + 1));
    wrap_type(editor, mp_at(name, field + 2), mp_template_argument_end(tokens, field + 2));
    wrap_field_uses(editor, name, editor->fix.name);
}

/* The name after "static" or "let", on the line that declares a variable. */
static mp_position find_variable(struct mp_editor *editor, Dwarf_Die *die)
{
    const char *name = mp_bare_name(editor, die);
    const struct mp_source_line line =
        name ? mp_declaration_of(&editor->fix.binary->search->strings, die)
             : (struct mp_source_line){0};
    const mp_position file = mp_open_source(editor, line.path, name ? name : "the array");
    const size_t index = file.file
                             ? mp_token_find(file.tokens, mp_token_of_line(file.tokens, line.line),
                                             mp_token_of_line(file.tokens, line.line + 1), name)
                             : MP_NO_TOKEN;
    if (index != MP_NO_TOKEN && MP_TOKEN_IS_ANY(file.tokens, index - 1, "static", "let", "mut"))
        return mp_at(file, index);
    if (file.file)
        mp_decline(editor, "%s is no plain let or static at line %u", name, line.line);
    return (mp_position){0};
}

static void wrap_static(struct mp_editor *editor)
{
    const mp_position name = find_variable(editor, &editor->fix.member);
    if (!name.file)
        return;
    const size_t equals = MP_TOKEN_SEEK(name.tokens, name.index, "=");
    const char *own = mp_text_of(editor, name, name.index + 1);
    wrap_type(editor, mp_at(name, name.index + 2), equals);
    wrap_value(editor, mp_at(name, equals + 1), MP_TOKEN_SEEK(name.tokens, equals, ";"));
    MP_AUTOVEC mp_positions uses = mp_find_word(editor, own);
    mp_vec_each (use, &uses)
        if (!is_seen_through(use->tokens, use->index) &&
            !MP_TOKEN_IS_ANY(use->tokens, use->index - 1, "static", "::", "{", ","))
            mp_decline(editor, "%s is used by value at %s", own, mp_position_text(editor, *use));
}

/* The end of the element's type at `index`, if that is what a Vec, an array or a slice holds; else
 * 0. */
static size_t element_type_end(const struct mp_tokens *tokens, size_t index)
{
    const size_t end =
        mp_token_is(tokens, index + 1, "<") ? mp_template_argument_end(tokens, index) : index + 1;
    if (mp_token_is(tokens, index - 1, "["))
        return MP_TOKEN_IS_ANY(tokens, end, ";", "]") ? end : 0;
    size_t outer = index;
    while (mp_token_is(tokens, outer - 1, "<") &&
           !MP_TOKEN_IS_ANY(tokens, outer - 2, "Vec", "Arc", "Box", "Rc", "::"))
        outer -= 2; /* an alias */
    return mp_token_is(tokens, outer - 1, "<") &&
                   mp_token_is(tokens, outer - 2 - mp_token_is(tokens, outer - 2, "::"), "Vec") &&
                   mp_token_is(tokens, end, ">")
               ? end
               : 0;
}

/* Whether "T::new(..)" at `index` makes an element: in an array, a push, or a closure that fills.
 */
static bool makes_element(const struct mp_tokens *tokens, size_t index)
{
    size_t parent = mp_token_at(tokens, index)->parent;
    if (!MP_TOKENS_ARE(tokens, index + 1, "::", "new", "(") &&
        !MP_TOKENS_ARE(tokens, index + 1, "::", "default", "("))
        return false;
    if (mp_token_is(tokens, parent, "{") && parent + 1 == index &&
        MP_TOKEN_IS_ANY(tokens, parent - 1, "const", "|"))
        parent = tokens->list.at[parent].parent;
    else if (!MP_TOKEN_IS_ANY(tokens, index - 1, "[", "(", ",", "|"))
        return false;
    return mp_token_is(tokens, parent, "[") ||
           MP_TOKEN_IS_ANY(tokens, parent - 1, "map", "push", "repeat_with", "resize_with",
                           "from_fn");
}

/*
 * An array's type recurs in parameters and fields, which have no link to it but that type. So every
 * array of these elements in the file is changed.
 */
static void wrap_elements(struct mp_editor *editor)
{
    const struct mp_fix *fix = &editor->fix;
    const char *element = mp_bare_name(editor, &editor->fix.type);
    const struct mp_source_line line =
        fix->declaration.addr
            ? mp_declaration_of(&fix->binary->search->strings, &editor->fix.declaration)
            : (struct mp_source_line){0};
    const mp_position file = mp_open_source(editor,
                                            line.path     ? line.path
                                            : fix->origin ? fix->origin->line.path
                                                          : fix->use.path,
                                            "the array");
    if (!element || !mp_type_is_record(&editor->fix.type)) {
        mp_decline(editor,
                   "the elements are plain values, so each use of them would have to change");
        return;
    }
    if (file.file && mp_token_find(file.tokens, 0, SIZE_MAX, "into_inner") != MP_NO_TOKEN)
        mp_decline(editor, "into_inner may take an element by value");
    MP_AUTOVEC mp_positions words = file.file ? mp_find_word(editor, element) : (mp_positions){0};
    mp_vec_each (word, &words) {
        const struct mp_tokens *tokens = word->tokens;
        const size_t end = element_type_end(tokens, word->index);
        const bool is_constant = mp_token_is(tokens, word->index - 3, "const") &&
                                 mp_token_is(tokens, word->index - 1, ":");
        if (word->file->path != file.file->path) {
            if (end)
                mp_decline(editor, "another file has an array of %s too, at %s", element,
                           mp_position_text(editor, *word));
        } else if (end) {
            wrap_type(editor, *word, end);
        } else if (makes_element(tokens, word->index)) {
            wrap_value(editor, *word, mp_token_skip(tokens, word->index + 3));
        } else if (is_constant) { /* as it is repeated to fill an array */
            const size_t equals = MP_TOKEN_SEEK(tokens, word->index, "=");
            wrap_type(editor, *word, equals);
            wrap_value(editor, mp_at(*word, equals + 1), MP_TOKEN_SEEK(tokens, equals, ";"));
        }
    }
    if (!editor->edits.count)
        mp_decline(editor, "the array's type is not written out");
}

void mp_edit_rust(struct mp_editor *editor)
{
    const struct mp_fix *fix = &editor->fix;
    if (fix->action == MP_ALIGN_TYPE || (fix->action == MP_ALIGN_ALLOCATION && fix->type.addr))
        align_struct(editor);
    else if (fix->action == MP_ALIGN_MEMBER)
        wrap_field(editor);
    else if (fix->action == MP_ALIGN_VARIABLE)
        wrap_static(editor);
    else if (fix->action == MP_WRAP_ELEMENTS)
        wrap_elements(editor);
    else if (fix->action == MP_ALIGN_ALLOCATION)
        mp_decline(editor, "the block at %s has no struct of the program's own to align",
                   fix->srcline);
    else
        mp_decline(editor, "the fix is in the code that uses the data, and not in a declaration");
}

#include "analysis/patch/c_syntax.h"

#include "base/file.h"

#include <dwarf.h>
#include <inttypes.h>

/* So many tokens of attributes and base classes may lie between "struct" and its brace. */
enum { LONGEST_HEAD = 48 };

static bool in_directive(const struct mp_tokens *tokens, size_t index)
{
    return mp_token_at(tokens, index)->directive != MP_NO_TOKEN;
}

/* A declarator has brackets around it only as in "(*name)". */
static bool is_macro_argument(const struct mp_tokens *tokens, size_t index)
{
    const size_t parent = mp_token_at(tokens, index)->parent;
    return mp_token_is(tokens, parent, "(") && !mp_token_is(tokens, parent + 1, "*");
}

static mp_position decline_macro(struct mp_editor *editor, const char *name,
                                 struct mp_source_line line)
{
    mp_decline(editor, "%s comes out of a macro at %s:%u", name, mp_basename(line.path), line.line);
    return (mp_position){0};
}

mp_position mp_find_declarator(struct mp_editor *editor, Dwarf_Die *die)
{
    const char *name = mp_bare_name(editor, die);
    if (!name || dwarf_tag(die) == DW_TAG_formal_parameter) {
        mp_decline(editor,
                   name ? "%s is a parameter, and the array that it points to is not known"
                        : "the declaration of %s is not known",
                   name ? name : "the data");
        return (mp_position){0};
    }
    const struct mp_source_line line = mp_declaration_of(&editor->fix.binary->search->strings, die);
    const mp_position file = mp_open_source(editor, line.path, name);
    if (!file.file)
        return file;
    const struct mp_tokens *tokens = file.tokens;
    const size_t end = mp_token_of_line(tokens, line.line + 1);
    size_t found = MP_NO_TOKEN, count = 0;
    int column = 0;
    dwarf_decl_column(die, &column);
    for (size_t i = mp_token_of_line(tokens, line.line);
         (i = mp_token_find(tokens, i, end, name)) != MP_NO_TOKEN; i++) {
        const size_t start = tokens->list.at[i].start;
        if (in_directive(tokens, i) || is_macro_argument(tokens, i) ||
            MP_TOKEN_IS_ANY(tokens, i - 1, ".", "->", "struct", "union", "enum", "class", "=",
                            "return"))
            continue;
        if (start - mp_line_start(tokens->text, start) + 1 == (size_t)column)
            return mp_at(file, i);
        found = count++ ? found : i;
    }
    return count ? mp_at(file, found) : decline_macro(editor, name, line);
}

/* The keyword of the definition whose body opens at `brace`, or MP_NO_TOKEN. */
static size_t keyword_before(const struct mp_tokens *tokens, size_t brace)
{
    for (size_t i = brace - 1; i < brace && brace - i < LONGEST_HEAD; i--) {
        if (MP_TOKEN_IS_ANY(tokens, i, "struct", "class", "union", "enum"))
            return i;
        if (MP_TOKEN_IS_ANY(tokens, i, ";", "{", "}", "=", "("))
            break;
        if (!mp_token_is(tokens, i, ")"))
            continue;
        i = tokens->list.at[i].partner;
        if (!MP_TOKEN_IS_ANY(tokens, i - 1, "__attribute__", "alignas", "_Alignas"))
            break;
    }
    return MP_NO_TOKEN;
}

mp_position mp_find_definition(struct mp_editor *editor, Dwarf_Die *type)
{
    Dwarf_Die plain = *type;
    dwarf_peel_type(type, &plain);
    const char *name = mp_bare_name(editor, &plain), *subject = name ? name : "the struct";
    const struct mp_source_line line =
        mp_declaration_of(&editor->fix.binary->search->strings, &plain);
    const mp_position file = mp_open_source(editor, line.path, subject);
    if (!file.file)
        return file;
    /* Compilers give the line of the keyword, of the name or of the brace. */
    const struct mp_tokens *tokens = file.tokens;
    const size_t first = mp_token_of_line(tokens, line.line),
                 end = mp_token_of_line(tokens, line.line + 1);
    for (size_t i = first; (i = mp_token_find(tokens, i, end + LONGEST_HEAD, "{")) != MP_NO_TOKEN;
         i++) {
        const size_t keyword = keyword_before(tokens, i);
        if (keyword < end && !in_directive(tokens, keyword) &&
            (!name || mp_token_find(tokens, keyword, i, name) != MP_NO_TOKEN))
            return mp_at(file, keyword);
    }
    return decline_macro(editor, subject, line);
}

/* Such as Q_OBJECT, which needs no semicolon. */
static bool is_lone_macro(const struct mp_tokens *tokens, size_t index)
{
    const struct mp_token *token = mp_token_at(tokens, index);
    return token->kind == MP_TOKEN_WORD &&
           strspn(tokens->text + token->start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") ==
               token->end - token->start &&
           mp_token_at(tokens, index - 1)->line < token->line &&
           mp_token_at(tokens, index + 1)->line > token->line;
}

size_t mp_statement_start(mp_position at)
{
    const struct mp_tokens *tokens = at.tokens;
    size_t start = at.index;
    while (MP_TOKEN_IS_ANY(tokens, mp_token_at(tokens, start)->parent, "(", "["))
        start = tokens->list.at[start].parent;
    for (; start; start--) {
        const size_t last = start - 1, partner = mp_token_at(tokens, last)->partner;
        if (MP_TOKEN_IS_ANY(tokens, last, ";", "{", "else") || in_directive(tokens, last) ||
            is_lone_macro(tokens, last) ||
            (mp_token_is(tokens, last, ":") &&
             MP_TOKEN_IS_ANY(tokens, last - 1, "public", "private", "protected")) ||
            (mp_token_is(tokens, last, ")") &&
             MP_TOKEN_IS_ANY(tokens, partner - 1, "if", "for", "while")) ||
            (mp_token_is(tokens, last, "}") && !mp_token_is(tokens, start, ",") &&
             keyword_before(tokens, partner) == MP_NO_TOKEN))
            break;
        start = MP_MIN(partner, last) + 1;
    }
    return start;
}

bool mp_has_company(mp_position declarator)
{
    const struct mp_tokens *tokens = declarator.tokens;
    size_t before = declarator.index - 1, outer = declarator.index;
    while (MP_TOKEN_IS_ANY(tokens, before, "*", "&", "("))
        outer = before--;
    return mp_token_is(tokens, before, ",") ||
           mp_token_is(tokens, MP_TOKEN_SEEK(tokens, outer, ",", ";"), ",");
}

/* The last include before `use` that is in force wherever that is, or MP_NO_TOKEN. */
static size_t last_include(const struct mp_tokens *tokens, size_t use)
{
    for (size_t i = MP_MIN(use, tokens->list.count), depth = 0; i-- > 0;) {
        if (tokens->list.at[i].directive != i)
            continue;
        if (mp_token_is(tokens, i + 1, "endif") ||
            (!depth && MP_TOKEN_IS_ANY(tokens, i + 1, "else", "elif")))
            depth++;
        else if (MP_TOKEN_IS_ANY(tokens, i + 1, "if", "ifdef", "ifndef"))
            depth -= depth > 0;
        else if (!depth && mp_token_is(tokens, i + 1, "include") &&
                 tokens->list.at[i].parent == MP_NO_TOKEN)
            return i;
    }
    return MP_NO_TOKEN;
}

void mp_add_preamble(struct mp_editor *editor, mp_position use, const char *text)
{
    const struct mp_tokens *tokens = use.tokens;
    const size_t include = last_include(tokens, use.index);
    if (include != MP_NO_TOKEN) {
        const char *end = strchrnul(tokens->text + tokens->list.at[include].start, '\n');
        const size_t offset = (size_t)(end - tokens->text) + (*end != '\0');
        mp_replace_bytes(editor, use.file, offset, offset, MP_EDITOR_TEXT(editor, "%s\n", text));
        return;
    }
    size_t outermost = use.index;
    while (mp_token_at(tokens, outermost)->parent != MP_NO_TOKEN)
        outermost = tokens->list.at[outermost].parent;
    size_t start = mp_line_start(
        tokens->text, mp_token_at(tokens, mp_statement_start(mp_at(use, outermost)))->start);
    start += !start && mp_starts_with(tokens->text, MP_BYTE_ORDER_MARK) ? 3 : 0;
    mp_replace_bytes(editor, use.file, start, start, MP_EDITOR_TEXT(editor, "%s\n", text));
}

void mp_require_header(struct mp_editor *editor, mp_position use, const char *header)
{
    for (size_t i = use.index; (i = last_include(use.tokens, i)) != MP_NO_TOKEN;)
        if (MP_TOKENS_ARE(use.tokens, i + 2, "<", header, ".", "h", ">"))
            return;
    mp_add_preamble(editor, use, MP_EDITOR_TEXT(editor, "#include <%s.h>", header));
}

const char *mp_alignas(struct mp_editor *editor, mp_position use)
{
    if (editor->fix.language->id == MP_C || strstr(use.file->text, "__cplusplus"))
        mp_require_header(editor, use, "stdalign");
    return MP_EDITOR_TEXT(editor, "alignas(%" PRIu64 ")", editor->line_size);
}

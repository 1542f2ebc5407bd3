#include "analysis/patch/uses.h"

#include "analysis/patch/c_syntax.h"

#include <dwarf.h>

#define TEXT(...) MP_EDITOR_TEXT(editor, __VA_ARGS__)

mp_positions mp_find_uses(struct mp_editor *editor, mp_position declarator, Dwarf_Die *declaration)
{
    const struct mp_tokens *tokens = declarator.tokens;
    const char *name = mp_text_of(editor, declarator, declarator.index + 1);
    const bool is_member = dwarf_tag(declaration) == DW_TAG_member;
    const size_t scope = mp_token_at(tokens, declarator.index)->parent;
    const bool is_local = !is_member && mp_token_is(tokens, scope, "{") &&
                          !mp_token_is(tokens, scope - 1, "namespace") &&
                          !mp_token_is(tokens, scope - 2, "namespace");
    const bool is_static = !is_member && editor->fix.language->id <= MP_CPP &&
                           !dwarf_hasattr_integrate(declaration, DW_AT_external) &&
                           !mp_has_ending(declarator.file->path, ".h.hh.hpp.hxx.");
    MP_AUTOVEC mp_positions all =
        is_local || is_static ? (mp_positions){0} : mp_find_word(editor, name);
    const size_t end = is_local ? mp_token_skip(tokens, scope) : SIZE_MAX;
    for (size_t i = is_local ? declarator.index : 0;
         (is_local || is_static) && (i = mp_token_find(tokens, i, end, name)) != MP_NO_TOKEN; i++)
        mp_vec_push(&all, mp_at(declarator, i));
    mp_positions uses = {0};
    mp_vec_each (use, &all)
        if ((use->file->path != declarator.file->path || use->index != declarator.index) &&
            (is_member || !MP_TOKEN_IS_ANY(use->tokens, use->index - 1, ".", "->") ||
             (editor->fix.language->id == MP_GO && *name < 'a')))
            mp_vec_push(&uses, *use);
    return uses;
}

/* The first token of an expression such as "server->stats[2].counts". */
static size_t expression_start(const struct mp_tokens *tokens, size_t index)
{
    while (MP_TOKEN_IS_ANY(tokens, index - 1, ".", "->", "::") && index >= 2) {
        index -= 2;
        while (MP_TOKEN_IS_ANY(tokens, index, "]", ")") && tokens->list.at[index].partner < index) {
            index = tokens->list.at[index].partner;
            index -=
                mp_token_is_word(tokens, index - 1) || MP_TOKEN_IS_ANY(tokens, index - 1, "]", ")");
        }
    }
    return index;
}

/* One use, from `start` to the name. */
struct use {
    mp_position name;
    size_t start;
    size_t call; /* the function whose arguments it is among, or MP_NO_TOKEN */
};

static bool is_in_sizeof(struct use use)
{
    const struct mp_tokens *tokens = use.name.tokens;
    return mp_token_is(tokens, use.call, "sizeof") ||
           mp_token_is(tokens, use.start - 1, "sizeof") ||
           MP_TOKENS_ARE(tokens, use.start - 2, "sizeof", "*");
}

/* "sizeof counts / sizeof(long)" would count wrongly afterwards. */
static bool divides_by_type(struct use use, const char *name)
{
    const struct mp_tokens *tokens = use.name.tokens;
    const size_t next = use.name.index + 1 + mp_token_is(tokens, use.name.index + 1, ")");
    return mp_token_is(tokens, next, "/") &&
           mp_token_find(tokens, next, MP_TOKEN_SEEK(tokens, next, ";", ","), name) == MP_NO_TOKEN;
}

static bool rewrite_element(struct mp_editor *editor, struct use use)
{
    const struct mp_tokens *tokens = use.name.tokens;
    size_t next = use.name.index + 1, last = next;
    for (unsigned i = 0; i < editor->fix.rank; i++) {
        next += MP_TOKENS_ARE(tokens, next, ".", "at", "(") ? 2 : 0;
        if ((!mp_token_is(tokens, next, "[") && !mp_token_is(tokens, next - 1, "at")) ||
            mp_token_skip(tokens, next) <= next + 2 ||
            (editor->fix.language->id == MP_GO &&
             mp_token_is(tokens, MP_TOKEN_SEEK(tokens, next + 1, ":"), ":")))
            return false;
        last = next;
        next = mp_token_skip(tokens, next);
    }
    /* The address of the first element, or of every n-th, is likely that of several. */
    if (mp_token_is(tokens, use.start - 1, "&") && editor->fix.language->pointer_arithmetic &&
        mp_token_is(tokens, MP_TOKEN_SEEK(tokens, last + 1, "*"), "*"))
        return false;
    if (MP_TOKENS_ARE(tokens, last, "[", "0", "]") && mp_token_is(tokens, use.start - 1, "&") &&
        MP_TOKEN_IS_ANY(tokens, use.call, "memset", "memcpy", "memmove", "fwrite", "write", "qsort",
                        "accumulate", "fill", "sort"))
        return false;
    mp_insert_after(editor, mp_at(use.name, next - 1), ".value");
    return true;
}

/* Makes "for (long n : counts) BODY" a loop over the wrappers, whose body starts by declaring n. */
static bool rewrite_range_for(struct mp_editor *editor, struct use use)
{
    const struct mp_tokens *tokens = use.name.tokens;
    const size_t body = use.name.index + 2;
    if (!mp_token_is(tokens, use.call, "for") || !mp_token_is(tokens, use.start - 1, ":") ||
        !mp_token_is(tokens, body - 1, ")") || editor->fix.rank != 1 ||
        MP_TOKEN_IS_ANY(tokens, body, "if", "for", "while", "do", "switch"))
        return false;
    const mp_position variable = mp_at(use.name, use.call + 2);
    const char *declaration =
        TEXT("%s = padded.value;", mp_text_of(editor, variable, use.start - 1));
    mp_replace(editor, variable, use.start - 1, "auto &padded");
    if (mp_token_is(tokens, body, "{")) {
        mp_insert_above(editor, mp_at(use.name, body + 1), declaration);
        return true;
    }
    const mp_position first = mp_at(use.name, body);
    mp_insert_after(editor, mp_at(use.name, body - 1), " {");
    mp_insert_above(editor, first, declaration);
    mp_insert_after(editor, mp_at(use.name, MP_TOKEN_SEEK(tokens, body, ";")),
                    mp_starts_line(first)
                        ? TEXT("\n%s}", mp_indent_of(editor, mp_at(use.name, use.call)))
                        : " }");
    return true;
}

/* Go's "for _, n := range counts {" then has a wrapper in n. */
static bool rewrite_range(struct mp_editor *editor, struct use use)
{
    const struct mp_tokens *tokens = use.name.tokens;
    const size_t range = use.start - 1 - mp_token_is(tokens, use.start - 1, "&");
    if (!mp_token_is(tokens, range, "range") || !mp_token_is(tokens, use.name.index + 1, "{"))
        return false;
    if (!mp_token_is(tokens, range - 3, ",") || mp_token_is(tokens, range - 2, "_"))
        return true;
    const char *value = mp_text_of(editor, mp_at(use.name, range - 2), range - 1);
    const mp_position first = mp_at(use.name, use.name.index + 2);
    mp_insert_above(editor, first,
                    TEXT("%s := %s.value%s", value, value, mp_starts_line(first) ? "" : ";"));
    return editor->fix.rank == 1 && mp_token_is(tokens, range - 1, ":=");
}

static bool rewrite_accumulate(struct mp_editor *editor, struct use use)
{
    const struct mp_tokens *tokens = use.name.tokens;
    if (!mp_token_is(tokens, use.call, "accumulate") || editor->fix.rank != 1 ||
        !MP_TOKEN_IS_ANY(tokens, use.name.index + 2, "begin", "end", "cbegin", "cend"))
        return false;
    size_t end = use.call + 1, arguments = 0;
    for (; mp_token_is(tokens, end, ",") || !arguments; arguments++)
        end = MP_TOKEN_SEEK(tokens, end + 1, ",");
    mp_insert_before(editor, mp_at(use.name, end),
                     ", [](auto sum, const auto &padded) { return sum + padded.value; }");
    return arguments == 3;
}

/* Uses of the whole array that mean the same whatever its elements are. */
static bool is_harmless(struct use use, const char *name)
{
    const struct mp_tokens *tokens = use.name.tokens;
    const size_t index = use.name.index, parent = mp_token_at(tokens, index)->parent,
                 directive = mp_token_at(tokens, index)->directive;
    const bool alone = MP_TOKEN_IS_ANY(tokens, index + 1, ")", ",");
    if (mp_token_is(tokens, directive + 1, "pragma"))
        return mp_token_is(tokens, use.call, "shared");
    if (mp_token_is(tokens, use.call, "memset") && alone && use.start == parent + 1) {
        const size_t size = MP_TOKEN_SEEK(tokens, index + 2, ",");
        return MP_TOKENS_ARE(tokens, index + 1, ",", "0", ",") &&
               mp_token_find(tokens, size, mp_token_skip(tokens, parent), name) != MP_NO_TOKEN;
    }
    const bool captured = mp_token_is(tokens, parent, "[") &&
                          MP_TOKEN_IS_ANY(tokens, index + 1, ",", "]") &&
                          MP_TOKEN_IS_ANY(tokens, parent - 1, "(", ",", "=", "{", "return");
    return captured ||
           (alone &&
            MP_TOKEN_IS_ANY(tokens, use.call, "free", "len", "cap", "if", "assert", "size")) ||
           mp_token_is(tokens, use.start - 1, "!") ||
           MP_TOKEN_IS_ANY(tokens, index + 1, "==", "!=") ||
           MP_TOKENS_ARE(tokens, use.start - 3, "delete", "[", "]") ||
           (mp_token_is(tokens, index + 1, ".") &&
            MP_TOKEN_IS_ANY(tokens, index + 2, "size", "empty", "reserve", "clear"));
}

/* As in "extern std::atomic<long> counts[4]". A comparison is an argument or has a use. */
static bool follows_template(struct use use)
{
    const struct mp_tokens *tokens = use.name.tokens;
    const size_t start = mp_statement_start(use.name);
    return MP_TOKEN_IS_ANY(tokens, use.start - 1, ">", ">>") && use.call == MP_NO_TOKEN &&
           mp_token_find(tokens, start, use.start, "<") != MP_NO_TOKEN &&
           mp_token_find(tokens, start, use.start, "=") == MP_NO_TOKEN &&
           !mp_token_is(tokens, start, "return");
}

/* In "long counts[4]" a word comes first, as it does in no expression but after these. */
static bool is_declared_again(const struct mp_editor *editor, struct use use)
{
    const struct mp_tokens *tokens = use.name.tokens;
    if (editor->fix.language->id == MP_GO)
        return mp_token_is(tokens, use.name.index + 1, ":=") ||
               mp_token_is(tokens, use.start - 1, "var") ||
               (mp_token_is(tokens, use.name.index + 1, "[") &&
                mp_token_at(tokens, use.name.index + 1)->start >
                    mp_token_at(tokens, use.name.index)->end);
    if (follows_template(use))
        return true;
    return mp_token_is_word(tokens, use.start - 1) &&
           mp_token_at(tokens, use.start - 1)->directive ==
               mp_token_at(tokens, use.start)->directive &&
           !MP_TOKEN_IS_ANY(tokens, use.start - 1, "return", "else", "do", "sizeof", "co_return",
                            "and", "or", "not");
}

void mp_rewrite_uses(struct mp_editor *editor, mp_position declarator,
                     bool (*refill)(struct mp_editor *editor, mp_position name))
{
    const char *name = mp_text_of(editor, declarator, declarator.index + 1);
    MP_AUTOVEC mp_positions uses = mp_find_uses(editor, declarator, &editor->fix.declaration);
    mp_vec_each (at, &uses) {
        const size_t parent = mp_token_at(at->tokens, at->index)->parent;
        const struct use use = {*at, expression_start(at->tokens, at->index),
                                mp_token_is(at->tokens, parent, "(") ? parent - 1 : MP_NO_TOKEN};
        if (is_declared_again(editor, use))
            mp_decline(editor, "%s is declared again at %s", name, mp_position_text(editor, *at));
        else if (is_in_sizeof(use)
                     ? divides_by_type(use, name)
                     : !(is_harmless(use, name) || rewrite_element(editor, use) ||
                         rewrite_range_for(editor, use) || rewrite_range(editor, use) ||
                         rewrite_accumulate(editor, use) || refill(editor, *at)))
            mp_decline(editor, "the use of %s at %s may need its elements side by side", name,
                       mp_position_text(editor, *at));
    }
}

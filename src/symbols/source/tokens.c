#include "symbols/source/tokens.h"

#include "base/file.h"

#include <ctype.h>

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

static const char *after(const char *from, const char *closer)
{
    const char *found = strstr(from, closer);
    return found ? found + strlen(closer) : from + strlen(from);
}

/* Rust's comments nest. */
static const char *skip_comment(const char *at, bool nests)
{
    if (at[1] == '/')
        return at + strcspn(at, "\n");
    at += 2;
    for (size_t depth = 1; *at && depth;) {
        const int change = mp_starts_with(at, "*/") ? -1 : nests && mp_starts_with(at, "/*");
        depth += (size_t)change;
        at += change ? 2 : 1;
    }
    return at;
}

static const char *skip_quoted(const char *at, bool spans_lines)
{
    const char quote = *at++;
    while (*at && *at != quote && (spans_lines || *at != '\n'))
        at += *at == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
}

/* The end of a raw string whose prefix ends at `at`, or NULL if there is none. */
static const char *skip_raw(const char *start, const char *at, enum mp_language_id language)
{
    enum { LONGEST_FENCE = 16 };
    const int fence = (int)(language == MP_RUST ? strspn(at, "#") : strcspn(at, "(\n"));
    char closer[LONGEST_FENCE + 3];
    if (at - start > 3 || fence > LONGEST_FENCE)
        return NULL;
    if (language == MP_RUST && at[-1] == 'r' && at[fence] == '"')
        snprintf(closer, sizeof(closer), "\"%.*s", fence, at);
    else if (language <= MP_CPP && at[-1] == 'R' && *at == '"' && at[fence] == '(')
        snprintf(closer, sizeof(closer), ")%.*s\"", fence - 1, at + 1);
    else
        return NULL;
    return after(at + fence + 1, closer);
}

/* In Rust, an apostrophe may also start a lifetime or a label. */
static bool is_character(const char *at, enum mp_language_id language)
{
    return language != MP_RUST || !(isalpha((unsigned char)at[1]) || at[1] == '_') || at[2] == '\'';
}

static const char *skip_token(const char *at, enum mp_language_id language,
                              enum mp_token_kind *kind)
{
    const char *start = at;
    *kind = MP_TOKEN_LITERAL;
    if (*at == '"' || (*at == '\'' && is_character(at, language)))
        return skip_quoted(at, language == MP_RUST && *at == '"');
    if (*at == '`' && language == MP_GO)
        return after(at + 1, "`");
    const bool number = isdigit((unsigned char)*at);
    while (is_word_byte(*at) ||
           (number && language <= MP_CPP && *at == '\'' && is_word_byte(at[1])))
        at++;
    if (at == start) {
        *kind = MP_TOKEN_MARK;
        return at + 1 + MP_STARTS_WITH_ANY(at, "->", "::", ":=", "==", "!=", "&&", "..", "=>");
    }
    const char *raw = *at == '"' || *at == '#' ? skip_raw(start, at, language) : NULL;
    *kind = number || raw ? MP_TOKEN_LITERAL : MP_TOKEN_WORD;
    return raw ? raw : at;
}

/* `*open` is the innermost open bracket. A closing bracket that does not match it is ignored. */
static void match_brackets(struct mp_tokens *tokens, uint32_t *open)
{
    const uint32_t index = (uint32_t)tokens->list.count - 1;
    struct mp_token *token = &tokens->list.at[index];
    const char mark = tokens->text[token->start];
    token->partner = index;
    token->parent = *open;
    if (strchr("([{", mark)) {
        *open = index;
    } else if (*open != MP_NO_TOKEN) {
        struct mp_token *opener = &tokens->list.at[*open];
        const char first = tokens->text[opener->start];
        if (mark != (first == '(' ? ')' : first == '[' ? ']' : '}'))
            return;
        opener->partner = index;
        token->partner = *open;
        *open = token->parent = opener->parent;
    }
}

struct mp_tokens mp_tokenise(const char *text, enum mp_language_id language)
{
    struct mp_tokens tokens = {text};
    uint32_t line = 1, open = MP_NO_TOKEN, directive = MP_NO_TOKEN, open_in_directive = MP_NO_TOKEN;
    const char *at = text + (mp_starts_with(text, MP_BYTE_ORDER_MARK) ? 3 : 0);
    for (const char *end; *at; at = end) {
        enum mp_token_kind kind = MP_TOKEN_NONE;
        if (MP_STARTS_WITH_ANY(at, "//", "/*"))
            end = skip_comment(at, language == MP_RUST);
        else if (MP_STARTS_WITH_ANY(at, "\\\n", "\\\r\n"))
            end = after(at, "\n");
        else
            end = isspace((unsigned char)*at) ? at + 1 : skip_token(at, language, &kind);
        if (*at == '\n')
            directive = open_in_directive = MP_NO_TOKEN;
        if (*at == '#' && language <= MP_CPP && directive == MP_NO_TOKEN) {
            directive = (uint32_t)tokens.list.count;
            open_in_directive = open;
        }
        if (kind) {
            mp_vec_push(&tokens.list, {(uint32_t)(at - text), (uint32_t)(end - text), line,
                                       .directive = directive, .kind = kind});
            match_brackets(&tokens, directive == MP_NO_TOKEN ? &open : &open_in_directive);
        }
        for (; at < end; at++)
            line += *at == '\n';
    }
    return tokens;
}

const struct mp_token *mp_token_at(const struct mp_tokens *tokens, size_t index)
{
    static const struct mp_token none = {
        .parent = MP_NO_TOKEN, .partner = MP_NO_TOKEN, .directive = MP_NO_TOKEN};
    return index < tokens->list.count ? &tokens->list.at[index] : &none;
}

bool mp_token_is(const struct mp_tokens *tokens, size_t index, const char *text)
{
    const struct mp_token *token = mp_token_at(tokens, index);
    const size_t length = token->end - token->start;
    return token->kind && strncmp(tokens->text + token->start, text, length) == 0 && !text[length];
}

bool mp_token_is_any(const struct mp_tokens *tokens, size_t index, const char *const *texts)
{
    while (*texts && !mp_token_is(tokens, index, *texts))
        texts++;
    return *texts;
}

bool mp_tokens_are(const struct mp_tokens *tokens, size_t index, const char *const *texts)
{
    while (*texts && mp_token_is(tokens, index++, *texts))
        texts++;
    return !*texts;
}

size_t mp_token_skip(const struct mp_tokens *tokens, size_t index)
{
    return index < tokens->list.count ? MP_MAX(index, tokens->list.at[index].partner) + 1
                                      : tokens->list.count;
}

size_t mp_token_seek(const struct mp_tokens *tokens, size_t index, const char *const *texts)
{
    while (index < tokens->list.count && tokens->list.at[index].partner >= index &&
           !mp_token_is_any(tokens, index, texts))
        index = mp_token_skip(tokens, index);
    return MP_MIN(index, tokens->list.count);
}

size_t mp_template_argument_end(const struct mp_tokens *tokens, size_t index)
{
    for (size_t depth = 0;; index++) {
        index = MP_TOKEN_SEEK(tokens, index, "<", ">", ",", ";", "=");
        if (!MP_TOKEN_IS_ANY(tokens, index, "<", ">", ",") ||
            (!depth && !mp_token_is(tokens, index, "<")))
            return index;
        depth += (size_t)mp_token_is(tokens, index, "<") - mp_token_is(tokens, index, ">");
    }
}

size_t mp_token_find(const struct mp_tokens *tokens, size_t first, size_t end, const char *text)
{
    for (size_t i = first; i < MP_MIN(end, tokens->list.count); i++)
        if (mp_token_is(tokens, i, text))
            return i;
    return MP_NO_TOKEN;
}

size_t mp_token_of_line(const struct mp_tokens *tokens, unsigned line)
{
    return line ? mp_vec_rank(&tokens->list, line, line - 1) : 0;
}

const char *mp_tokens_text(const struct mp_tokens *tokens, size_t first, size_t end,
                           struct mp_arena *arena)
{
    end = MP_MIN(end, tokens->list.count);
    if (first >= end)
        return "";
    const uint32_t start = tokens->list.at[first].start;
    return mp_arena_text(arena, tokens->text + start, tokens->list.at[end - 1].end - start);
}

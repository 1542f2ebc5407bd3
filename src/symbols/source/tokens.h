/*
 * The tokens of a source file in C, C++, Rust or Go, with their brackets matched. Nothing is
 * preprocessed or parsed. Any index may be asked about: those out of range match nothing.
 */
#pragma once

#include "base/vec.h"
#include "base/words.h"
#include "symbols/languages/language.h"

#define MP_NO_TOKEN ((size_t)UINT32_MAX)
#define MP_BYTE_ORDER_MARK "\xef\xbb\xbf"

enum mp_token_kind { MP_TOKEN_NONE, MP_TOKEN_WORD, MP_TOKEN_LITERAL, MP_TOKEN_MARK };

struct mp_token {
    uint32_t start, end, line;
    uint32_t parent;    /* the bracket that opens around it, or MP_NO_TOKEN */
    uint32_t partner;   /* of a bracket; else, or if that is missing, its own index */
    uint32_t directive; /* the # of the preprocessor line that it is in, or MP_NO_TOKEN */
    enum mp_token_kind kind;
};

struct mp_tokens {
    const char *text; /* borrowed; it ends with a zero */
    MP_VEC(struct mp_token) list;
};

/* The caller frees `list`. */
struct mp_tokens mp_tokenise(const char *text, enum mp_language_id language);

const struct mp_token *mp_token_at(const struct mp_tokens *tokens, size_t index);
bool mp_token_is(const struct mp_tokens *tokens, size_t index, const char *text);
bool mp_token_is_any(const struct mp_tokens *tokens, size_t index, const char *const *texts);
#define MP_TOKEN_IS_ANY(tokens, index, ...) mp_token_is_any(tokens, index, MP_WORDS(__VA_ARGS__))
/* Whether these tokens follow each other from `index` on. */
bool mp_tokens_are(const struct mp_tokens *tokens, size_t index, const char *const *texts);
#define MP_TOKENS_ARE(tokens, index, ...) mp_tokens_are(tokens, index, MP_WORDS(__VA_ARGS__))

static inline bool mp_token_is_word(const struct mp_tokens *tokens, size_t index)
{
    return mp_token_at(tokens, index)->kind == MP_TOKEN_WORD;
}

/* The index after a token, or after the whole group that it opens. */
size_t mp_token_skip(const struct mp_tokens *tokens, size_t index);
/* The first of these texts from `index` on, outside inner brackets; else where its group ends. */
size_t mp_token_seek(const struct mp_tokens *tokens, size_t index, const char *const *texts);
#define MP_TOKEN_SEEK(tokens, index, ...) mp_token_seek(tokens, index, MP_WORDS(__VA_ARGS__))
/* The comma or the ">" after the template argument that starts at `index`. */
size_t mp_template_argument_end(const struct mp_tokens *tokens, size_t index);
/* The first token with this text from `first` up to `end`, at any depth; or MP_NO_TOKEN. */
size_t mp_token_find(const struct mp_tokens *tokens, size_t first, size_t end, const char *text);
/* The first token on that line or after it. */
size_t mp_token_of_line(const struct mp_tokens *tokens, unsigned line);

/* The text from `first` up to `end`, as it was written. */
const char *mp_tokens_text(const struct mp_tokens *tokens, size_t first, size_t end,
                           struct mp_arena *arena);

/* Compares a name with a list of words. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MP_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define MP_IS_ANY(text, ...) mp_is_any(text, MP_WORDS(__VA_ARGS__))
#define MP_STARTS_WITH_ANY(text, ...) mp_starts_with_any(text, MP_WORDS(__VA_ARGS__))
#define MP_CONTAINS_ANY(text, ...) mp_contains_any(text, MP_WORDS(__VA_ARGS__))

/* Each list ends with a NULL. */
bool mp_is_any(const char *text, const char *const *words);
bool mp_starts_with_any(const char *text, const char *const *words);
bool mp_contains_any(const char *text, const char *const *words);

/* Whether a file's ending is in a list such as ".c.h.", in any letter case. */
bool mp_has_ending(const char *path, const char *endings);

/* The comma or the bracket that ends the template argument at `text`, or else its end. */
const char *mp_end_of_argument(const char *text);

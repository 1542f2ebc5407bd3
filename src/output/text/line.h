/* The width of a line of text, and the padding that paragraphs and grids share. */
#pragma once

#include <stdio.h>

enum { MP_PAGE_WIDTH = 100 };

static inline void mp_put_after_spaces(FILE *out, size_t spaces, const char *text)
{
    while (spaces--)
        fputc_unlocked(' ', out);
    while (*text)
        fputc_unlocked(*text++, out);
}

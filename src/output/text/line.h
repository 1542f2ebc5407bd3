/* The width of a line of text, and the padding that paragraphs and grids share. */
#pragma once

#include "base/memory.h"

enum { MP_WIDEST_PAGE = 100, MP_NARROWEST_PAGE = 40 };

/* The width that text must fit. The command line keeps $COLUMNS true for where the text goes. */
static inline size_t mp_page_width(void)
{
    const char *columns = getenv("COLUMNS");
    const long width = columns ? strtol(columns, NULL, 10) : 0;
    return width > 0 ? (size_t)MP_MIN(MP_MAX(width, MP_NARROWEST_PAGE), MP_WIDEST_PAGE)
                     : MP_WIDEST_PAGE;
}

static inline void mp_put_after_spaces(FILE *out, size_t spaces, const char *text)
{
    while (spaces--)
        fputc_unlocked(' ', out);
    while (*text)
        fputc_unlocked(*text++, out);
}

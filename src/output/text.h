/* Text for people. Names are untrusted: all of them pass through mp_clean() on their way out. */
#pragma once

#include "base/vec.h"

#include <stdio.h>

enum { MP_PAGE_WIDTH = 100 };

/*
 * Valid UTF-8 with nothing in it that steers a terminal or the direction of text. Gives `text`
 * itself if that is so already, else a copy in the arena.
 */
const char *mp_clean(struct mp_arena *arena, const char *text);

/* In terminal cells, of clean text. */
size_t mp_width(const char *text);

/* Clean text of at most `width` cells. Template arguments go first, then the middle. */
const char *mp_shorten(struct mp_arena *arena, const char *text, size_t width);

struct mp_short_text {
    char text[32];
};

struct mp_short_text mp_count(uint64_t number); /* 4,012 */
struct mp_short_text mp_percent(double share);  /* 71%, 0.4% */
struct mp_short_text mp_size(uint64_t bytes);   /* 192 KiB */
struct mp_short_text mp_seconds(uint64_t nanoseconds);

static inline const char *mp_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Prints a paragraph, wrapped to the page. */
void mp_paragraph(FILE *out, size_t indent, const char *format, ...) MP_PRINTF(3, 4);

/* The same, on a line that already reaches the indent. */
void mp_continue_paragraph(FILE *out, size_t indent, const char *text);

/* A small table. The first row has the titles. */
struct mp_grid {
    const char *layout; /* per column: 'r' right, 'l' left, 's' left and shortened to fit, 'S' less
                           readily so */
    mp_texts cells;
    struct mp_arena arena;
};

void mp_grid_add(struct mp_grid *grid, const char *format, ...) MP_PRINTF(2, 3);
/* A cell that needs no formatting. NULL makes an empty one. */
void mp_grid_put(struct mp_grid *grid, const char *text);
/* Adds the titles, which are separated by commas. */
void mp_grid_init(struct mp_grid *grid, const char *layout, const char *titles);
/* Prints it, without the columns that are empty below their title, and frees it. */
void mp_grid_print(struct mp_grid *grid, FILE *out, size_t indent);

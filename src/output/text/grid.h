/*
 * A small table that is held in memory, so that its columns can be fitted to the page. Cells are
 * added row by row, and are cleaned with mp_clean(). For long tables, see sheet.h.
 */
#pragma once

#include "base/vec.h"

#include <stdio.h>

struct mp_grid {
    /*
     * One letter for each column. 'r' aligns it right and 'l' left. 's' aligns it left, and lets it
     * be shortened to fit the page. 'S' is like 's', but is shortened less readily.
     */
    const char *layout;
    const char
        *spare;     /* the titles of columns that a narrow page may lose, in that order; or NULL */
    mp_texts cells; /* the first row holds the titles */
    struct mp_arena arena;
};

/* `titles` are separated by commas, and become the first row. */
void mp_grid_init(struct mp_grid *grid, const char *layout, const char *titles);
void mp_grid_add(struct mp_grid *grid, const char *format, ...) MP_PRINTF(2, 3);
/* Adds a cell that needs no formatting. NULL adds an empty cell. */
void mp_grid_put(struct mp_grid *grid, const char *text);
/* Prints the grid and frees it. A column that is empty below its title is left out. */
void mp_grid_print(struct mp_grid *grid, FILE *out, size_t indent);

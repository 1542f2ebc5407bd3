#include "output/text/grid.h"

#include "output/names.h"
#include "output/text/line.h"

#include <stdarg.h>

enum { GAP = 2, NARROWEST = 12, MAX_COLUMNS = 32 };

void mp_grid_init(struct mp_grid *grid, const char *layout, const char *titles)
{
    *grid = (struct mp_grid){.layout = layout};
    for (size_t length; *titles; titles += length + (titles[length] == ',')) {
        length = strcspn(titles, ",");
        mp_vec_push(&grid->cells,
                    mp_clean(&grid->arena, mp_arena_text(&grid->arena, titles, length)));
    }
}

void mp_grid_add(struct mp_grid *grid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mp_vec_push(&grid->cells, mp_clean_vformat(&grid->arena, format, arguments));
    va_end(arguments);
}

void mp_grid_put(struct mp_grid *grid, const char *text)
{
    bool filled = text && *text;
    mp_vec_push(&grid->cells,
                filled ? mp_clean(&grid->arena, mp_arena_text(&grid->arena, text, strlen(text)))
                       : "");
}

static void fit_columns(const struct mp_grid *grid, size_t columns, size_t room, size_t *widths)
{
    size_t total = 0;
    for (size_t i = columns; i < grid->cells.count; i++)
        widths[i % columns] = MP_MAX(widths[i % columns], mp_width(grid->cells.at[i]));
    for (size_t i = 0; i < columns; i++) {
        widths[i] = widths[i] ? MP_MAX(widths[i], mp_width(grid->cells.at[i])) : 0;
        total += widths[i] ? widths[i] + GAP : 0;
    }
    for (; total > room + GAP; total--) {
        size_t *widest = NULL, most = 0;
        for (size_t i = 0; i < columns; i++) {
            size_t claim = grid->layout[i] == 's'   ? 2 * widths[i]
                           : grid->layout[i] == 'S' ? widths[i]
                                                    : 0;
            if (widths[i] > NARROWEST && claim > most) {
                widest = &widths[i];
                most = claim;
            }
        }
        if (!widest)
            return;
        --*widest;
    }
}

void mp_grid_print(struct mp_grid *grid, FILE *out, size_t indent)
{
    size_t columns = strlen(grid->layout), widths[MAX_COLUMNS] = {0};
    fit_columns(grid, columns, MP_PAGE_WIDTH - indent, widths);
    for (size_t row = 0; grid->cells.count > columns && row < grid->cells.count; row += columns) {
        size_t space = indent;
        for (size_t i = 0; i < columns; i++) {
            if (!widths[i])
                continue;
            const char *text = grid->cells.at[row + i];
            size_t width = mp_width(text);
            if (width > widths[i]) {
                text = mp_shorten(&grid->arena, text, widths[i]);
                width = mp_width(text);
            }
            size_t spare = widths[i] - MP_MIN(width, widths[i]),
                   before = grid->layout[i] == 'r' ? spare : 0;
            if (*text)
                mp_put_after_spaces(out, space + before, text);
            space = (*text ? spare - before : space + spare) + GAP;
        }
        fputc('\n', out);
    }
    mp_vec_deinit(&grid->cells);
    mp_arena_deinit(&grid->arena);
}

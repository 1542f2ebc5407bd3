#include "output/text/grid.h"

#include "output/names.h"
#include "output/shorten.h"
#include "output/text/line.h"

#include <stdarg.h>

enum { GAP = 2, NARROW = 12, NARROWEST = 6, MAX_COLUMNS = 32 };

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

static size_t total_width(const size_t *widths, size_t columns)
{
    size_t total = 0;
    for (size_t i = 0; i < columns; i++)
        total += widths[i] ? widths[i] + GAP : 0;
    return total - MP_MIN(total, GAP);
}

/* Dropping a part of a name often frees more room than was asked for, which other columns can use.
 */
static size_t narrow_column(struct mp_grid *grid, size_t columns, size_t column, size_t width)
{
    size_t needed = 1;
    for (size_t i = column; i < grid->cells.count && needed < width; i += columns)
        needed = MP_MAX(needed, mp_width(mp_shorten(&grid->arena, grid->cells.at[i], width)));
    return needed;
}

/* Takes room from the columns that may be shortened, down to `least` each. */
static void narrow_columns(struct mp_grid *grid, size_t room, size_t least, size_t *widths)
{
    const size_t columns = strlen(grid->layout);
    while (total_width(widths, columns) > room) {
        size_t widest = 0, most = 0;
        for (size_t i = 0; i < columns; i++) {
            size_t claim = grid->layout[i] == 's'   ? 2 * widths[i]
                           : grid->layout[i] == 'S' ? widths[i]
                                                    : 0;
            if (widths[i] > least && claim > most) {
                widest = i;
                most = claim;
            }
        }
        if (!most)
            return;
        widths[widest] = narrow_column(grid, columns, widest, MP_MIN(widths[widest] - 1, room));
    }
}

static void fit_columns(struct mp_grid *grid, size_t columns, size_t indent, size_t *widths)
{
    const size_t page = mp_page_width(), room = page - indent;
    for (size_t i = columns; i < grid->cells.count; i++)
        widths[i % columns] = MP_MAX(widths[i % columns], mp_width(grid->cells.at[i]));
    size_t least[MAX_COLUMNS];
    for (size_t i = 0; i < columns; i++) {
        widths[i] = widths[i] ? MP_MAX(widths[i], mp_width(grid->cells.at[i])) : 0;
        least[i] =
            strchr("sS", grid->layout[i]) ? MP_MIN(widths[i], NARROW + NARROWEST) : widths[i];
    }
    for (const char *title = grid->spare; page < MP_WIDEST_PAGE && title && *title;) {
        const size_t length = strcspn(title, ",");
        for (size_t i = 0; i < columns && total_width(least, columns) > room; i++)
            if (strncmp(grid->cells.at[i], title, length) == 0 && !grid->cells.at[i][length])
                widths[i] = least[i] = 0;
        title += length + (title[length] == ',');
    }
    narrow_columns(grid, room, NARROW, widths);
    if (page < MP_WIDEST_PAGE)
        narrow_columns(grid, room, NARROWEST, widths);
}

void mp_grid_print(struct mp_grid *grid, FILE *out, size_t indent)
{
    size_t columns = strlen(grid->layout), widths[MAX_COLUMNS] = {0};
    fit_columns(grid, columns, indent, widths);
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

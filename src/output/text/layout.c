/* A struct's layout as text. */
#include "output/text/writers.h"

#include "output/layout_tables.h"
#include "output/text/grid.h"
#include "output/text/paragraph.h"
#include "output/text/summary.h"

void mp_layout_text(FILE *out, const struct mp_layout *layout)
{
    MP_AUTO(mp_layout_tables_deinit) struct mp_layout_tables tables = {0};
    mp_layout_tables_init(&tables, layout);
    mp_summary_text(out, &layout->summary);
    mp_rough_shares_text(out, &layout->summary);
    mp_vec_each (section, &tables.sections) {
        fputc('\n', out);
        mp_paragraph(out, 0, "%s", section->text);
        if (!section->rows.count)
            continue;
        struct mp_grid grid;
        mp_grid_init(&grid, section->alignments, section->titles);
        mp_vec_each (row, &section->rows)
            for (size_t i = 0; section->alignments[i]; i++)
                mp_grid_put(&grid, row->cells[i]);
        fputc('\n', out);
        mp_grid_print(&grid, out, 2);
    }
}

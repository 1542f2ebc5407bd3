/* A struct's layout as sentences and tables, which text and HTML both show. */
#pragma once

#include "analysis/layout/layout.h"

enum { MP_LAYOUT_COLUMNS = 8 };

/* A remark, such as a hole or the start of a line, has only its second cell. */
struct mp_layout_row {
    const char *cells[MP_LAYOUT_COLUMNS]; /* NULL for an empty one */
    bool remark;
    double heat; /* its part of the struct's cost */
};

/* A paragraph, and the table below it if it has rows. */
struct mp_layout_section {
    const char *text;
    const char *titles, *alignments; /* as for mp_grid_init() */
    MP_VEC(struct mp_layout_row) rows;
};

struct mp_layout_tables {
    MP_VEC(struct mp_layout_section) sections;
    struct mp_arena arena;
};

void mp_layout_tables_init(struct mp_layout_tables *tables, const struct mp_layout *layout);
void mp_layout_tables_deinit(struct mp_layout_tables *tables);

/* The proposal, or why there is none, in sentences. */
const char *mp_layout_advice(const struct mp_layout *layout, struct mp_arena *arena);

/* Indices of the members as the proposal orders them, the cold ones last. The caller frees them. */
size_t *mp_proposed_order(const struct mp_layout *layout);

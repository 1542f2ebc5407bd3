#include "analysis/report/scatter.h"

#include <ctype.h>

enum { MANY_ROWS = 200, ROWS_LOOKED_AT = 20000 };

/* A hash of the name without its indices and offsets. */
static uint64_t shape_of(const char *name)
{
    uint64_t hash = 0;
    for (const char *at = name; *at; at++) {
        if (isdigit((unsigned char)*at) && (at == name || at[-1] == '[' || at[-1] == '+'))
            at += strspn(at + 1, "0123456789abcdefx");
        else
            hash = mp_hash(MP_KEY(hash, (unsigned char)*at), 2);
    }
    return hash;
}

void mp_find_scatter(struct mp_report *report)
{
    const struct mp_report_options *options = &report->options;
    size_t column = 0, most = 0;
    while (column < options->key_count && strcmp(options->keys[column]->name, "data") != 0)
        column++;
    MP_AUTO(mp_table_deinit) struct mp_table names = MP_TABLE(uint64_t, 1);
    MP_AUTO(mp_table_deinit) struct mp_table shapes = MP_TABLE(uint64_t[2], 1);
    for (size_t i = 0; column < options->key_count && i < MP_MIN(report->row_count, ROWS_LOOKED_AT);
         i++) {
        struct mp_row row;
        mp_report_row(report, i, &row);
        if (column >= row.depth || mp_table_find(&names, &row.values[column]))
            continue;
        mp_table_insert(&names, &row.values[column]);
        const char *name = (const char *)(uintptr_t)row.values[column];
        const uint64_t rows = ++((uint64_t *)mp_table_get(&shapes, MP_KEY(shape_of(name))))[1];
        report->scattered_name = rows > most ? name : report->scattered_name;
        most = MP_MAX(most, rows);
    }
    report->scattered_rows = most >= MANY_ROWS ? most : 0;
}

#include "base/clock.h"
#include "base/digits.h"
#include "output/formats.h"
#include "output/sheet.h"

#include <inttypes.h>

static void put_cell(struct mp_sheet *sheet, const struct mp_column *column,
                     const struct mp_cell *cell)
{
    char text[32];
    if (!cell->known || (column->kind == MP_COLUMN_SIGNED && (int64_t)cell->number < 0)) {
        mp_sheet_text(sheet, sheet->csv ? "" : "-", true);
    } else if (column->kind == MP_COLUMN_HEX) {
        *mp_put_hex(text, cell->number) = '\0';
        mp_sheet_text(sheet, text, true);
    } else if (column->kind == MP_COLUMN_TIME && !sheet->csv) {
        snprintf(text, sizeof(text), "%" PRIu64 ".%09" PRIu64, cell->number / MP_SECOND,
                 cell->number % MP_SECOND);
        mp_sheet_text(sheet, text, true);
    } else if (column->kind == MP_COLUMN_KEY || column->kind == MP_COLUMN_TEXT) {
        mp_sheet_text(sheet, cell->text.text, false);
    } else {
        mp_sheet_number(sheet, cell->number);
    }
}

/* A trace mixes many events and flags, whose rows should still line up. */
static uint8_t text_width(const struct mp_script *script, const struct mp_column *column)
{
    size_t width = strcmp(column->name, "flags") == 0 ? strlen("tr end syscall") : 0;
    mp_vec_each (event, &script->context.profile->header->events.list)
        if (event->decoded && strcmp(column->name, "event") == 0)
            width = MP_MAX(width, strlen(event->name));
    return (uint8_t)width;
}

static void write_sheet(FILE *out, struct mp_script *script, bool csv)
{
    static const uint8_t widths[] = {[MP_COLUMN_KEY] = 16,
                                     [MP_COLUMN_NUMBER] = 4,
                                     [MP_COLUMN_SIGNED] = 7,
                                     [MP_COLUMN_HEX] = 14,
                                     [MP_COLUMN_TIME] = 16};
    MP_AUTOFREE struct mp_sheet *sheet = mp_zalloc(1, sizeof(*sheet));
    sheet->out = out;
    sheet->csv = csv;
    for (size_t i = 0; i < script->count; i++) {
        sheet->widths[i] = script->columns[i].kind == MP_COLUMN_TEXT
                               ? text_width(script, &script->columns[i])
                               : widths[script->columns[i].kind];
        if (csv)
            mp_sheet_text(sheet, script->columns[i].name, false);
    }
    if (csv)
        mp_sheet_end_row(sheet);
    while (!ferror_unlocked(out) && mp_script_next(script)) {
        for (size_t i = 0; i < script->count; i++)
            put_cell(sheet, &script->columns[i], &script->cells[i]);
        mp_sheet_end_row(sheet);
    }
    mp_sheet_flush(sheet);
}

void mp_script_text(FILE *out, struct mp_script *script)
{
    write_sheet(out, script, false);
}

void mp_script_csv(FILE *out, struct mp_script *script)
{
    write_sheet(out, script, true);
}

void mp_script_json(FILE *out, struct mp_script *script)
{
    struct mp_json json = {out};
    while (!ferror_unlocked(out) && mp_script_next(script)) {
        mp_json_open(&json, NULL, '{');
        for (size_t i = 0; i < script->count; i++) {
            const struct mp_column *column = &script->columns[i];
            const struct mp_cell *cell = &script->cells[i];
            if (column->kind == MP_COLUMN_KEY || column->kind == MP_COLUMN_TEXT)
                mp_json_text(&json, column->name, cell->known ? cell->text.text : NULL);
            else if (column->kind == MP_COLUMN_HEX)
                mp_json_hex_if(&json, column->name, cell->known, cell->number);
            else if (column->kind == MP_COLUMN_SIGNED && cell->known)
                mp_json_integer(&json, column->name, (int64_t)cell->number);
            else
                mp_json_number_if(&json, column->name, cell->known, cell->number);
        }
        mp_json_close(&json, '}');
    }
}

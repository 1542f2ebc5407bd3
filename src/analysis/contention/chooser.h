/* Describes one change of layout for the data of the access at `index`, and adds it to a list. */
#pragma once

#include "analysis/contention/names.h"

enum {
    MP_MAX_FIXES = 8,
    /* Loops are looked for among this many accesses at most, since the work is quadratic. */
    MP_MAX_COMPARED = 256,
};

struct mp_fixes {
    size_t count;
    struct mp_fix at[MP_MAX_FIXES];
    /* The names of two data that must part, for where no fix is known. They may be NULL. */
    const char *apart[2];
};

struct mp_chooser {
    const struct mp_named_line *line;
    struct mp_strings *strings;
    struct mp_fixes *fixes;
};

/* Adds what every fix knows of the data at `index`. */
void mp_add_fix(struct mp_chooser *chooser, size_t index, struct mp_fix fix);
/* The user's struct that a type is, or that it guards with a lock. */
bool mp_users_struct(Dwarf_Die *type, Dwarf_Die *own);
void mp_align_type(struct mp_chooser *chooser, size_t index, struct mp_fix fix);
void mp_align_block(struct mp_chooser *chooser, size_t index);
void mp_align_variable(struct mp_chooser *chooser, size_t index);
/* Describes the array whose element is the part at `level - 1`, or with 0 the object itself. */
struct mp_fix mp_array_fix(struct mp_chooser *chooser, struct mp_data_name *data, size_t level);
void mp_part_elements(struct mp_chooser *chooser, size_t index, size_t level);
struct mp_fix mp_member_fix(struct mp_chooser *chooser, enum mp_action action,
                            struct mp_part *part);
void mp_align_member(struct mp_chooser *chooser, size_t index, size_t level, const char *victim);

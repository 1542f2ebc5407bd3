/* Chooses the changes of layout that end a finding's false sharing. */
#pragma once

#include "analysis/contention/names.h"

enum { MP_MAX_FIXES = 8 };

struct mp_fixes {
    size_t count;
    struct mp_fix at[MP_MAX_FIXES];
    /* The names of two data that must part, for where no fix is known. They may be NULL. */
    const char *apart[2];
};

void mp_choose_fixes(const struct mp_named_line *line, struct mp_fixes *fixes);

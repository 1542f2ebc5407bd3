/* Where a result goes: a file, standard output, or on a terminal a pager, in colour. */
#pragma once

#include "base/error.h"

#include <stdio.h>

enum mp_colouring { MP_COLOUR_AUTO, MP_COLOUR_ALWAYS, MP_COLOUR_NEVER };

/* Zero it, and fill in the first four members. */
struct mp_screen {
    const char *path; /* NULL for standard output */
    bool for_people, no_pager;
    enum mp_colouring colouring;

    FILE *out, *below; /* `out` adds colour and writes to `below`; without colour they are equal */
    bool terminal, paging;
};

struct mp_error *mp_screen_open(struct mp_screen *screen);
/* Waits for the pager. Does nothing if the screen is not open. */
struct mp_error *mp_screen_close(struct mp_screen *screen);

/* Lines of a source file that a binary's DWARF names. */
#pragma once

#include "symbols/source/source_file.h"

enum { MP_EXCERPT_LINES = 9 };

struct mp_excerpt {
    unsigned first, count;
    const char *lines[MP_EXCERPT_LINES];
    bool stale; /* the file is newer than the binary, so it was not read */
};

/* Reads a line and up to `margin` lines on either side. `arena` owns the text. */
struct mp_excerpt mp_excerpt_read(struct mp_arena *arena, struct mp_binary *binary,
                                  struct mp_source_line middle, unsigned margin);

/* The first line of a text as it is shown: with spaces for tabs, and cut if it is very long. */
const char *mp_line_without_tabs(struct mp_arena *arena, const char *line);

/* Lines of a source file that a binary's DWARF names. */
#pragma once

#include "symbols/dwarf/scopes.h"

enum { MP_EXCERPT_LINES = 9 };

struct mp_excerpt {
    unsigned first, count;
    const char *lines[MP_EXCERPT_LINES];
    bool stale; /* the file is newer than the binary, so it was not read */
};

/* Reads the frame's line and up to `margin` lines on either side. `arena` owns the text. */
struct mp_excerpt mp_excerpt_read(struct mp_arena *arena, struct mp_binary *binary,
                                  uint64_t address, const struct mp_frame *frame, unsigned margin);

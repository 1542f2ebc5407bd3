/* Warnings for the user, kept in order until whoever owns the screen prints them. */
#pragma once

#include "base/vec.h"

/* A zeroed list is empty and ready. It owns its texts. */
struct mp_diagnostics {
    mp_texts warnings;
    struct mp_arena arena;
};

/* Adds a warning, unless the list has it already or is full. */
void mp_warn(struct mp_diagnostics *diagnostics, const char *format, ...) MP_PRINTF(2, 3);

/* Adds copies of the warnings in `other`. */
void mp_diagnostics_merge(struct mp_diagnostics *diagnostics, const struct mp_diagnostics *other);
void mp_diagnostics_deinit(struct mp_diagnostics *diagnostics);

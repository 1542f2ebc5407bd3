/* Changes to source files, in whole lines. */
#pragma once

#include "symbols/source/source_file.h"

struct mp_source_change {
    const struct mp_source_file *file;
    const char *path; /* from the current directory, or NULL if the file is not below it */
    unsigned line;    /* the first that is removed, or else the one that the new lines go before */
    size_t start;     /* that line's offset in the file */
    const char *before, *after; /* with their line ends; either may be empty */
};

struct mp_changes {
    struct mp_source_change *at; /* by file and line */
    size_t count;
};

/* A finding has all of its changes or none, since half of a fix may do harm. */
struct mp_patch {
    struct mp_changes changes;
    const char *declined; /* why there are none */
    const char *caution;  /* what the user must check, or NULL */
};

/* Whether a diff with paths from the current directory can have these changes. */
static inline bool mp_changes_are_below(const struct mp_changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        if (!changes->at[i].path)
            return false;
    return true;
}

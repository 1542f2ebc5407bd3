/*
 * Groups the lines that the same code uses in the same object. Each line of a table or of a pool's
 * results may have a sample or two, and only together do they say anything.
 */
#pragma once

#include "analysis/contention/evidence.h"

/* Some lines, by their location. */
struct mp_lines {
    struct mp_case **at;
    size_t count;
};

struct mp_family {
    struct mp_lines lines;
    /* The moments at which two cores were both in it; those at which they were also near. */
    uint32_t coincidences, near;
};

struct mp_families {
    MP_VEC(struct mp_family) list;
    struct mp_table concurrent; /* of a family's index, and a thread that was in its coincidences */
    struct mp_case **members;
};

/*
 * Nothing but its address tells a line with no name from the next. So it stays alone if
 * `stands_out` says so, unless its instruction has a whole table of such lines and `fold_tables`.
 */
struct mp_families mp_find_families(const struct mp_evidence *evidence,
                                    bool (*stands_out)(const void *context,
                                                       const struct mp_case *line),
                                    const void *context, bool fold_tables);
void mp_families_deinit(struct mp_families *families);

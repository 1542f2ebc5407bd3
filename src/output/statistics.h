/* The counts that `c2c --stats` lists, in the order that every format uses. */
#pragma once

#include "analysis/contention/contention.h"

struct mp_statistic {
    const char *name;  /* for JSON and CSV */
    const char *label; /* for text; it is indented if the count is a part of an earlier one */
    size_t offset;     /* in struct mp_statistics */
    bool from_timer;   /* timer samples give this count too, not only hardware samples */
};

/* The last row has no name. */
extern const struct mp_statistic mp_statistic_rows[];

uint64_t mp_statistic_value(const struct mp_statistics *counts,
                            const struct mp_statistic *statistic);

/*
 * Whether the recording measures this count. If it does not, the count must not be printed as 0,
 * which would read as a measurement.
 */
bool mp_statistic_is_known(const struct mp_summary *summary, const struct mp_statistic *statistic);

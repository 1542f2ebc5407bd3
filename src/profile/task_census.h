/*
 * Counts the threads that end, and finds the processes that the kernel stopped sampling. It does
 * that at the exec of a program that gains privileges, and reports it as an exit. A real exec maps
 * its program before it can exit, so an exit with no mapping since the exec gives it away.
 */
#pragma once

#include "profile/summary.h"

struct mp_task_census {
    bool sees_mappings;
    uint64_t doubtful;     /* exits so long after their exec that the program could have run */
    struct mp_table execs; /* the last of each thread */
};

void mp_task_census_init(struct mp_task_census *census, const struct mp_recording *recording);
void mp_task_census_deinit(struct mp_task_census *census);

/* Takes every record but the samples, in the order of time. */
void mp_task_census_add(struct mp_task_census *census, const struct mp_record *record,
                        struct mp_task_totals *totals);

/* Call it at the end if records were lost, since the missing mappings may be among those. */
void mp_task_census_allow_for_loss(const struct mp_task_census *census,
                                   struct mp_task_totals *totals);

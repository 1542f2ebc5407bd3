/* Names the data of each access of a finding. */
#pragma once

#include "analysis/contention/evidence.h"

/* The arrays are parallel to the finding's accesses. */
struct mp_named_line {
    struct mp_resolver *resolver;
    uint64_t size; /* of a line */
    struct mp_finding *finding;
    struct mp_data_access *where;
    struct mp_data_name *data;
};

/* Also fills in the names in the accesses, which are parallel to the sums of `line`. */
struct mp_named_line mp_name_accesses(const struct mp_evidence *evidence,
                                      const struct mp_case *line, struct mp_finding *finding);
void mp_named_line_deinit(struct mp_named_line *line);

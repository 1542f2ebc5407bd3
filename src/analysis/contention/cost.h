/* Whether some lines are contended, and how much of their time the transfers can explain. */
#pragma once

#include "analysis/contention/families.h"

enum mp_contended_state {
    MP_QUIET,     /* nothing shows transfers, or closer evidence refutes them */
    MP_SUSPECTED, /* there are signs, but too few */
    MP_CONTENDED,
};

struct mp_transfers {
    enum mp_contended_state state;
    struct mp_interval fraction; /* of the lines' weight */
};

/* With `others_refuted`, probes have shown that the cores take turns on lines like these. */
struct mp_transfers mp_find_transfers(const struct mp_evidence *evidence, struct mp_lines lines,
                                      bool others_refuted);

/* Whether probes show that the lines' pairs come from cores that take turns. */
bool mp_probes_refute(const struct mp_evidence *evidence, struct mp_lines lines);

/* Whether probes alone show that the lines are contended. */
bool mp_probes_confirm(struct mp_lines lines);

/* What was sampled on a line, and the stalls that were charged to it. */
double mp_case_weight(const struct mp_case *line);

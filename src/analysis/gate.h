/* Whether a recording passes in CI, and the findings that a project has accepted. */
#pragma once

#include "analysis/contention/contention.h"

struct mp_suppression {
    unsigned kinds; /* a bit for each kind of name that it may match */
    const char *pattern;
    const char *place; /* its file and line */
    bool used;
};

enum mp_gate_outcome { MP_GATE_PASSED, MP_GATE_TRIPPED, MP_GATE_UNDECIDED };

/* Zero it, and set `verdicts` and `least_cost`. It owns its suppressions and texts. */
struct mp_gate {
    unsigned verdicts; /* a bit for each verdict that fails the gate; 0 for no gate */
    double least_cost;
    MP_VEC(struct mp_suppression) suppressions;
    struct mp_arena arena;

    enum mp_gate_outcome outcome;
    const char *reason; /* why it is undecided */
    size_t failing;
};

struct mp_error *mp_gate_read_suppressions(struct mp_gate *gate, const char *path);
/* Marks the findings that are accepted and those that fail, and decides. */
void mp_gate_judge(struct mp_gate *gate, struct mp_contention *contention);
void mp_gate_deinit(struct mp_gate *gate);

/* A suppression rule that would accept the finding, or NULL if it has no name. The gate owns it. */
const char *mp_gate_suggest(struct mp_gate *gate, const struct mp_finding *finding);

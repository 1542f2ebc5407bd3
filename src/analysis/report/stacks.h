/* Samples grouped by their whole call stack and by sort keys, for other tools to draw. */
#pragma once

#include "analysis/report/report.h"
#include "symbols/dwarf/scopes.h"

/* An address of code, with the calls that were inlined there, innermost first. */
struct mp_code_place {
    uint64_t site;
    uint64_t ip;
    const char *binary;
    size_t count;
    struct mp_frame *frames; /* each has a function */
};

/* A node in the tree of calls. A stack is the path from an outermost call to one of these. */
struct mp_call {
    uint64_t caller, place; /* `caller` is an index plus one, or 0; `place` is an index */
};

struct mp_stack {
    const struct mp_call *call; /* the innermost */
    uint32_t group;
    uint64_t samples, weight, latency;
    const char *comm;
    struct mp_key_text labels[MP_MAX_KEYS];
};

struct mp_stacks {
    struct mp_summary summary;
    struct mp_key_context context;
    struct mp_report_options options;
    struct mp_table places, calls, rows;
    struct mp_arena arena;
};

/* Zero `stacks` first. It needs mp_stacks_deinit() even on failure. */
struct mp_error *mp_stacks_build(const struct mp_query *query,
                                 const struct mp_report_options *options, struct mp_stacks *stacks);
void mp_stacks_row(const struct mp_stacks *stacks, size_t index, struct mp_stack *stack);
void mp_stacks_deinit(struct mp_stacks *stacks);

static inline const struct mp_call *mp_caller_of(const struct mp_stacks *stacks,
                                                 const struct mp_call *call)
{
    return call->caller ? mp_table_at(&stacks->calls, call->caller - 1) : NULL;
}

/* One function's source and instructions, with what was sampled on each. */
#pragma once

#include "profile/pass.h"

struct mp_annotated {
    uint64_t address; /* in the binary */
    const char *instruction;
    const char *srcline, *source;     /* where they differ from the instruction before; else NULL */
    bool jumped_to;                   /* from within the function */
    uint64_t samples, latency, timed; /* the sum of latencies, and how many there were */
    /* Of the whole recording. The stores that hardware sampled are a whole of their own. */
    double share, store_share;
    const char *level, *data; /* the costliest of each, or NULL */
};

struct mp_annotation {
    struct mp_summary summary;
    const char *function, *binary;
    uint64_t samples;
    double share, store_share;
    MP_VEC(struct mp_annotated) instructions;
    struct mp_arena arena;
};

/* Takes a whole name, or a part that only one sampled function has; with NULL, the costliest
 * function. */
struct mp_error *mp_annotate(const struct mp_query *query, const char *name,
                             struct mp_annotation *annotation);
void mp_annotation_deinit(struct mp_annotation *annotation);

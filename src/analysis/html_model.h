/* Everything that one page shows of a recording. Its size does not grow with the recording's. */
#pragma once

#include "analysis/contention/contention.h"
#include "analysis/numa.h"
#include "analysis/report/overview.h"
#include "symbols/dwarf/source_excerpt.h"

struct mp_dot {
    uint64_t time, address;
    uint32_t tid;
    uint32_t object; /* an index */
    bool store;
};

/* The part of the total that one thread lost on lines that another used. It is inferred. */
struct mp_rivalry {
    uint64_t victim, rival;
    double cost;
};

struct mp_quotation {
    uint64_t site;
    const char *srcline;
    unsigned line;
    struct mp_excerpt excerpt;
};

enum { MP_HTML_FINDINGS = 100 };

struct mp_html_model {
    const struct mp_contention *contention; /* NULL if the samples are no accesses */
    const struct mp_report *report;         /* or NULL */
    const struct mp_summary *summary;
    const struct mp_diagnostics *diagnostics; /* the query's */
    struct mp_overview overview;
    struct mp_numa numa;
    MP_VEC(struct mp_dot) dots; /* an even choice of the samples with an address */
    struct mp_table objects;    /* of their names */
    struct mp_table rivalries, quotations;
    struct mp_arena arena;
};

/* Zero it, and fill in the first two, or one of them. It needs mp_html_model_deinit() even on
 * failure. */
struct mp_error *mp_html_model_build(const struct mp_query *query, struct mp_levels *levels,
                                     struct mp_html_model *model);
void mp_html_model_deinit(struct mp_html_model *model);

/* The first screen of a memory recording: levels, objects, code and TLB misses. */
#pragma once

#include "analysis/report/report.h"

enum {
    MP_OVERVIEW_LEVELS,
    MP_OVERVIEW_OBJECTS,
    MP_OVERVIEW_CODE,
    MP_OVERVIEW_TLB,
    MP_OVERVIEW_PARTS
};

enum { MP_OVERVIEW_ROWS = 5 }; /* that fit a screen */

struct mp_overview {
    struct mp_report parts[MP_OVERVIEW_PARTS];
    uint64_t ldlat;         /* loads faster than this were never sampled; 0 if none */
    double small_page_cost; /* the part of load latency that missed the TLB on pages not known to be
                               huge */
};

/* `rows` is the most that each event gets, of objects and of code. */
struct mp_error *mp_overview_build(const struct mp_query *query, struct mp_levels *levels,
                                   size_t rows, struct mp_overview *overview);
void mp_overview_deinit(struct mp_overview *overview);

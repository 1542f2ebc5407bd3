/* Tells false sharing from true, given which threads accessed which bytes of a contended line. */
#pragma once

#include "mem/source.h"

enum mp_verdict { MP_UNPROVEN, MP_FALSE_SHARING, MP_TRUE_SHARING, MP_MIXED };

/* One thread's accesses of one kind to the same bytes. */
struct mp_line_access {
    uint32_t tid;
    uint16_t offset, size; /* size 0 if unknown: then only the first byte counts */
    enum mp_op op;
    bool locked;
    bool lock_code;    /* made by a lock's own functions */
    bool library_code; /* made by the C library, so perhaps by a lock function without a symbol */
    uint64_t samples, hits;
    /* The number of probes in which another core accessed the line, but not these bytes. */
    uint64_t contrasts;
    double blame;            /* its part in the line's transfers, in any unit */
    enum mp_verdict verdict; /* output: the kind of sharing behind its own transfers */
};

enum { MP_MAX_LINE_ACCESSES = 512 }; /* the work is quadratic */

/*
 * Returns the verdict on the line, and sets that of each access. `count` is at most
 * MP_MAX_LINE_ACCESSES.
 */
enum mp_verdict mp_sharing_judge(struct mp_line_access *accesses, size_t count);

const char *mp_verdict_name(enum mp_verdict verdict);

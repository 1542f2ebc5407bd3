/* Tells false sharing from true, given who touched which bytes of a contended line. */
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
    bool library_code; /* made by the C library, which may be such a function without a name */
    uint64_t samples, hits;
    uint64_t contrasts;      /* probes in which another core used the line, but not these bytes */
    double blame;            /* its part in the line's hand-overs, in any unit */
    enum mp_verdict verdict; /* filled in: what its own hand-overs are */
};

enum { MP_MAX_LINE_ACCESSES = 512 }; /* the work is quadratic */

enum mp_verdict mp_sharing_judge(struct mp_line_access *touches, size_t count);

const char *mp_verdict_name(enum mp_verdict verdict);

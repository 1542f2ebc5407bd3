/* What one probe says about a line: how often each thread had to fetch it from another core. */
#pragma once

#include "mem/probe.h"

/* Per second. A line that changes hands less often costs under 1% of one thread's time. */
#define MP_BUSY_RATE 40e3

struct mp_transfer_rates {
    size_t count;
    struct mp_probed_thread {
        uint64_t tid, cpu;
        double accesses, writes, fetches; /* per second */
        uint64_t first, last;             /* the times of its hits */
    } threads[MP_MAX_WATCHES];
    double fetches;  /* of all threads */
    bool positive;   /* the line changed hands often */
    bool conclusive; /* it did, or every thread had its chance */
    bool active;     /* some thread was busy with the line */
};

void mp_probe_transfer_rates(const struct mp_probe *probe, struct mp_transfer_rates *out);

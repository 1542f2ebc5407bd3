/* Estimates from one probe how often each thread had to fetch a line from another core. */
#pragma once

#include "mem/constants.h"
#include "mem/probe.h"

struct mp_transfer_rates {
    size_t count;
    struct mp_probed_thread {
        uint64_t tid, cpu;
        double accesses, writes, fetches; /* per second */
        uint64_t first, last;             /* the times of its hits */
    } threads[MP_MAX_WATCHES];
    double fetches; /* of all threads */
    bool positive;  /* `fetches` reached MP_BUSY_RATE */
    /* The probe is positive, or else all threads ran at the same time and none lacked a CPU. */
    bool conclusive;
    bool interleaved; /* two cores' hits alternated, with a write among them, whatever the rates */
    bool active;      /* some thread's accesses reached MP_BUSY_RATE */
};

void mp_probe_transfer_rates(const struct mp_probe *probe, struct mp_transfer_rates *out);

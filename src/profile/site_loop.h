/* The loops around code addresses. */
#pragma once

#include "code/loop.h"
#include "profile/site.h"

/* A zeroed one is ready. It keeps the last function, so ask in the order of addresses. */
struct mp_loop_finder {
    const struct mp_binary *binary;
    struct mp_routine routine;
    bool prefetches;
};

/* Fails if the code is not at hand. The loop's addresses are the binary's. */
bool mp_site_loop(struct mp_loop_finder *finder, const struct mp_site *site, struct mp_loop *loop);
void mp_loop_finder_deinit(struct mp_loop_finder *finder);

/* Whether one of the functions that have sites calls this site's directly, and prefetches. */
bool mp_caller_prefetches(const struct mp_sites *sites, uint32_t index);

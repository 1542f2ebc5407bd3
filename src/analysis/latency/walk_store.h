/* A recording's walks, by the site of their instruction. It keeps a fair choice of each site's. */
#pragma once

#include "mem/walk.h"
#include "profile/resolver.h"

/* An entry of the table. */
struct mp_site_walks {
    uint64_t site, seen;
    MP_VEC(struct mp_walk) walks;
};

static inline struct mp_table mp_walk_store(void)
{
    return MP_TABLE(struct mp_site_walks, 1);
}

/* `body` is that of a walk's note, which the resolver's pass has just reached. */
void mp_walk_store_add(struct mp_table *store, struct mp_resolver *resolver, struct mp_cursor body);
void mp_walk_store_deinit(struct mp_table *store);

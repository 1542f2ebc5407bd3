/* A recording's walks, by the site of their instruction. It keeps a fair choice of each site's. */
#pragma once

#include "mem/walk.h"
#include "profile/resolver.h"

typedef MP_VEC(const struct mp_walk *) mp_walk_list;

/* An entry of the table. */
struct mp_site_walks {
    uint64_t site, seen;
    uint64_t latest; /* the time of the last */
    MP_VEC(struct mp_walk) walks;
};

static inline struct mp_table mp_walk_store(void)
{
    return MP_TABLE(struct mp_site_walks, 1);
}

/* `note` is a walk's, which the resolver's pass has just reached. */
void mp_walk_store_add(struct mp_table *store, struct mp_resolver *resolver,
                       const struct mp_record *note);
void mp_walk_store_deinit(struct mp_table *store);

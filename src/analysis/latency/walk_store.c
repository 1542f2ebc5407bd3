#include "analysis/latency/walk_store.h"

#include "perfdata/notes.h"

enum { MOST_WALKS = 24 };

void mp_walk_store_add(struct mp_table *store, struct mp_resolver *resolver,
                       const struct mp_record *note)
{
    struct mp_walk walk;
    if (!mp_walk_parse(note->body, &walk))
        return;
    struct mp_space *space =
        mp_machine_thread(&resolver->machine, (uint32_t)walk.head.pid, (uint32_t)walk.head.tid)
            ->space;
    struct mp_site_walks *known =
        mp_table_get(store, MP_KEY(mp_site_find(&resolver->sites, space, walk.head.ip)));
    known->latest = note->time;
    const uint64_t place = mp_hash(&known->seen, 1) % (known->seen + 1);
    if (known->seen++ < MOST_WALKS)
        *mp_vec_extend(&known->walks, 1) = walk;
    else if (place < MOST_WALKS)
        known->walks.at[place] = walk;
}

void mp_walk_store_deinit(struct mp_table *store)
{
    mp_table_each (struct mp_site_walks, site, store)
        mp_vec_deinit(&site->walks);
    mp_table_deinit(store);
}

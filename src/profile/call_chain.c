#include "profile/call_chain.h"

#include "profile/site.h"

enum { MAX_DEPTH = 128 };

static bool is_named(const struct mp_chain_walk *walk, uint64_t ip)
{
    return mp_site_symbol(
        mp_site_at(&walk->resolver->sites, mp_site_find(&walk->resolver->sites, walk->space, ip)));
}

bool mp_chain_next(struct mp_chain_walk *walk, uint64_t *ip)
{
    while (mp_left(&walk->rest)) {
        uint64_t entry = mp_u64(&walk->rest);
        bool mark = entry >= (uint64_t)PERF_CONTEXT_MAX;
        *ip = entry - (!mark && walk->returning && entry && is_named(walk, entry - 1));
        walk->returning = !mark;
        if (!mark)
            return true;
    }
    return false;
}

uint32_t mp_chain_path(struct mp_table *tree, struct mp_resolver *resolver,
                       const struct mp_step *step)
{
    struct mp_chain_walk walk = mp_chain_walk_of(resolver, step);
    uint64_t path = 0, ip;
    for (size_t depth = 0; depth < MAX_DEPTH && mp_chain_next(&walk, &ip); depth++) {
        const char *function =
            mp_site_label(&resolver->sites, mp_site_find(&resolver->sites, step->space, ip));
        path = mp_table_index(tree, mp_table_get(tree, MP_KEY(path, (uintptr_t)function))) + 1;
    }
    return (uint32_t)path;
}

const char **mp_chain_functions(const struct mp_table *tree, uint32_t path, struct mp_arena *arena,
                                size_t *depth)
{
    const char *functions[MAX_DEPTH];
    size_t first = MAX_DEPTH;
    while (path) {
        const struct mp_chain_link *link = mp_table_at(tree, path - 1);
        functions[--first] = link->function;
        path = (uint32_t)link->inner;
    }
    *depth = MAX_DEPTH - first;
    return memcpy(mp_arena_alloc(arena, *depth * sizeof(char *)), functions + first,
                  *depth * sizeof(char *));
}

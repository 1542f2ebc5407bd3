/* Call chains: walking one, and keeping many as paths in a tree of function names. */
#pragma once

#include "profile/resolver.h"
#include "profile/step.h"

struct mp_chain_walk {
    struct mp_cursor rest;
    struct mp_resolver *resolver;
    struct mp_space *space;
    bool returning;
};

static inline struct mp_chain_walk mp_chain_walk_of(struct mp_resolver *resolver,
                                                    const struct mp_step *step)
{
    return (struct mp_chain_walk){step->sample->callchain, resolver, step->space};
}

/*
 * Gives the next address, innermost first, or false at the end. A return address in a known
 * function is moved back into its call instruction, because the call may end the function.
 */
bool mp_chain_next(struct mp_chain_walk *walk, uint64_t *ip);

struct mp_chain_link {
    uint64_t inner; /* a path, or 0 */
    const char *function;
};

#define MP_CHAIN_TREE MP_TABLE(struct mp_chain_link, 2)

/* A number that is the same for chains through the same functions; 0 if the sample has none. */
uint32_t mp_chain_path(struct mp_table *tree, struct mp_resolver *resolver,
                       const struct mp_step *step);

/* A path's functions, innermost first. The array lives in `arena`. */
const char **mp_chain_functions(const struct mp_table *tree, uint32_t path, struct mp_arena *arena,
                                size_t *depth);

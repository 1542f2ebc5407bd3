#include "code/routine.h"

static bool decode_at(const struct mp_routine *routine, uint64_t offset, struct mp_insn *insn)
{
    struct mp_cursor bytes = routine->code;
    mp_take(&bytes, offset);
    uint64_t address = routine->start + offset;
    if (!routine->cache)
        return routine->arch->decode(bytes, address, insn);
    __auto_type cached = &routine->cache->at[address % MP_COUNT(routine->cache->at)];
    if (cached->bytes != bytes.at || cached->insn.address != address)
        cached->bytes = routine->arch->decode(bytes, address, &cached->insn) ? bytes.at : NULL;
    *insn = cached->insn;
    return cached->bytes;
}

static bool skim_at(const struct mp_routine *routine, uint64_t offset, struct mp_outline *outline)
{
    struct mp_cursor bytes = routine->code;
    mp_take(&bytes, offset);
    return routine->cache ? mp_skim(&routine->cache->outlines, routine->arch, bytes,
                                    routine->start + offset, outline)
                          : routine->arch->skim(bytes, routine->start + offset, outline);
}

static int by_target(const void *left, const void *right)
{
    const struct mp_edge *a = left, *b = right;
    return a->target != b->target ? MP_COMPARE(a->target, b->target)
                                  : MP_COMPARE(a->source, b->source);
}

void mp_routine_init(struct mp_routine *routine, const struct mp_arch *arch, uint64_t start,
                     struct mp_cursor code, struct mp_insn_cache *cache)
{
    *routine = (struct mp_routine){.cache = cache, .arch = arch, .start = start, .code = code};
    struct mp_outline insn;
    uint32_t offset = 0;
    for (; skim_at(routine, offset, &insn); offset += insn.length) {
        mp_vec_push(&routine->boundaries, {offset});
        if (insn.flow == MP_FLOW_RETURN ||
            (insn.flow == MP_FLOW_JUMP && insn.target - start >= mp_left(&code)))
            mp_vec_push(&routine->exits, {offset});
        if (insn.flow != MP_FLOW_BRANCH && insn.flow != MP_FLOW_JUMP)
            continue;
        if (insn.target - start < mp_left(&code))
            mp_vec_push(&routine->edges, {(uint32_t)(insn.target - start), offset});
        routine->computed_jumps |= !insn.target;
    }
    mp_vec_push(&routine->boundaries, {offset});
    mp_vec_sort(&routine->edges, by_target);
}

/*
 * Decodes from `offset` on, and gives the length of the instruction that ends at `goal`, or -1 if
 * none does. `known` keeps that answer for every offset on the way, and is 0 where there is none.
 */
static int last_length(const struct mp_routine *whole, size_t offset, size_t goal, int *known)
{
    struct mp_outline insn;
    if (!known[offset]) {
        const size_t next = skim_at(whole, offset, &insn) ? offset + insn.length : SIZE_MAX;
        known[offset] = next > goal    ? -1
                        : next == goal ? insn.length
                                       : last_length(whole, next, goal, known);
    }
    return known[offset];
}

bool mp_routine_init_around(struct mp_routine *routine, const struct mp_arch *arch, uint64_t start,
                            struct mp_cursor code, struct mp_insn_cache *cache, uint64_t address)
{
    enum { ENOUGH_VOTES = 16 };
    const size_t goal = address - start;
    MP_AUTOFREE int *last = mp_zalloc(goal + 1, sizeof(*last));
    const struct mp_routine whole = {.cache = cache, .arch = arch, .start = start, .code = code};
    size_t votes[UINT8_MAX + 1] = {0}, arrivals = 0, winner = 0;
    /* An offset close to the goal gets no vote: its decoding has had no time to converge. */
    for (size_t offset = 0;
         offset + (size_t)2 * arch->max_length <= goal && votes[winner] < ENOUGH_VOTES; offset++) {
        const int length = last_length(&whole, offset, goal, last);
        if (length < 0)
            continue;
        arrivals++;
        if (++votes[length] > votes[winner])
            winner = (size_t)length;
    }
    if (arrivals < 4 || votes[winner] * 10 < arrivals * 9)
        return false;
    size_t first = 0;
    while (last[first] != (int)winner)
        first++;
    mp_take(&code, first);
    mp_routine_init(routine, arch, start + first, code, cache);
    return routine->guessed = true;
}

void mp_routine_deinit(struct mp_routine *routine)
{
    mp_vec_deinit(&routine->boundaries);
    mp_vec_deinit(&routine->exits);
    mp_vec_deinit(&routine->edges);
}

/* How many boundaries lie at or before `address`, if it is one itself; else 0. */
static size_t boundary_rank(const struct mp_routine *routine, uint64_t address)
{
    size_t rank = mp_vec_rank(&routine->boundaries, offset, address - routine->start);
    return rank && routine->boundaries.at[rank - 1].offset == address - routine->start ? rank : 0;
}

bool mp_routine_at(const struct mp_routine *routine, uint64_t address, struct mp_insn *insn)
{
    return boundary_rank(routine, address) && decode_at(routine, address - routine->start, insn);
}

bool mp_routine_before(const struct mp_routine *routine, uint64_t address, struct mp_insn *insn)
{
    size_t rank = boundary_rank(routine, address);
    return rank > 1 && decode_at(routine, routine->boundaries.at[rank - 2].offset, insn);
}

const struct mp_edge *mp_routine_edges(const struct mp_routine *routine, uint64_t address,
                                       size_t *count)
{
    uint64_t offset = address - routine->start;
    size_t first = offset ? mp_vec_rank(&routine->edges, target, offset - 1) : 0;
    *count = mp_vec_rank(&routine->edges, target, offset) - first;
    return *count ? routine->edges.at + first : NULL;
}

bool mp_routine_sole_predecessor(const struct mp_routine *routine, uint64_t address,
                                 struct mp_insn *insn)
{
    size_t branches;
    mp_routine_edges(routine, address, &branches);
    return !branches && mp_routine_before(routine, address, insn) &&
           (insn->flow == MP_FLOW_NEXT || insn->flow == MP_FLOW_BRANCH);
}

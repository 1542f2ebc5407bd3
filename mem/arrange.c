#include "mem/arrange.h"

#include "mem/byte_use.h"

/* A change must save this part of the lines to be worth making. */
#define LEAST_SAVING 0.1
/* The hot members are those of the heaviest uses. Up to this many are tried. */
enum { MOST_HOT_USES = 8 };

struct plan {
    const struct mp_struct_facts *facts;
    struct mp_unit *units;
    size_t count;
    uint64_t hot_uses;
    bool splits;
};

static uint64_t round_up(uint64_t number, uint64_t multiple)
{
    return (number + multiple - 1) / multiple * multiple;
}

static bool share_a_line(const struct mp_struct_facts *facts, const struct mp_unit *a,
                         const struct mp_unit *b)
{
    const uint64_t line = facts->line_size, start = facts->address % line;
    return (start + a->offset) / line <= (start + b->offset + MP_MAX(b->size, 1) - 1) / line &&
           (start + b->offset) / line <= (start + a->offset + MP_MAX(a->size, 1) - 1) / line;
}

/* Whether one thread writes `a`, while another uses `b` and not `a`. */
static bool disturbs(const struct mp_unit *a, const struct mp_unit *b)
{
    return a->writers && (b->readers | b->writers) & ~(a->readers | a->writers);
}

/* Whether the two must not be on one line. */
static bool must_part(const struct mp_struct_facts *facts, const struct mp_unit *a,
                      const struct mp_unit *b)
{
    if (a->writers && b->writers && !(a->writers & b->writers))
        return true;
    /* Threads that each keep to their own objects may differ in their members only by chance. */
    if (!facts->shared || !(a->writers | b->writers))
        return false;
    /* A member that seems to have one reader may have others, whose quick reads drew no sample. */
    const bool one_writer = a->writers == b->writers && __builtin_popcountll(a->writers) == 1;
    return disturbs(a, b) || disturbs(b, a) || (!one_writer && !share_a_line(facts, a, b));
}

/* The heaviest use comes first. Within a use, falling alignments leave no holes. */
static bool comes_before(const struct plan *plan, const struct mp_unit *a, const struct mp_unit *b)
{
    const uint64_t one = a->uses & plan->hot_uses, other = b->uses & plan->hot_uses;
    if (a->fixed || b->fixed || a->trailing != b->trailing)
        return a->fixed || b->fixed ? a->fixed && !b->fixed : b->trailing;
    if ((one & -one) != (other & -other))
        return (one & -one) - 1 < (other & -other) - 1;
    return a->alignment > b->alignment;
}

/* Indices of the units, in their new order. The caller frees them. */
static size_t *order_of(const struct plan *plan)
{
    size_t *order = mp_zalloc(plan->count, sizeof(*order));
    for (size_t i = 0; i < plan->count; i++) {
        size_t at = i;
        for (; at && comes_before(plan, &plan->units[i], &plan->units[order[at - 1]]); at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
    return order;
}

/*
 * Lays out the hot or the cold part, and gives its size. Each round starts a new line, and takes
 * the units that can be with those that it has taken so far.
 */
static uint64_t lay_out(const struct plan *plan, const size_t *order, bool cold,
                        uint64_t *alignment)
{
    const struct mp_struct_facts *facts = plan->facts;
    MP_AUTOFREE size_t *rounds = mp_zalloc(plan->count, sizeof(*rounds));
    uint64_t end = 0;
    size_t waiting = 1;
    *alignment = 1;
    for (size_t round = 1; waiting; round++) {
        bool first = round > 1;
        waiting = 0;
        for (size_t i = 0; i < plan->count; i++) {
            struct mp_unit *unit = &plan->units[order[i]];
            if (rounds[i] || unit->cold != cold)
                continue;
            bool fits = !(unit->trailing && waiting);
            for (size_t k = 0; k < i && fits && !unit->fixed; k++)
                fits = rounds[k] != round || !must_part(facts, unit, &plan->units[order[k]]);
            waiting += !fits;
            if (!fits)
                continue;
            rounds[i] = round;
            unit->starts_line = first;
            const uint64_t needed = MP_MAX(unit->alignment, first ? facts->line_size : 1);
            unit->new_offset = unit->fixed ? unit->offset : round_up(end, needed);
            end = MP_MAX(end, unit->new_offset + unit->size);
            *alignment = MP_MAX(*alignment, needed);
            first = false;
        }
    }
    if (facts->apart && facts->size >= facts->line_size)
        *alignment = MP_MAX(*alignment, facts->line_size);
    return round_up(end, *alignment);
}

enum part { TODAY, HOT, COLD };

static double lines_of(const struct plan *plan, size_t use, enum part part, uint64_t size,
                       uint64_t alignment)
{
    const struct mp_struct_facts *facts = plan->facts;
    /* Separate objects are taken to be far apart, at each place in a line in turn. */
    const uint64_t line = facts->line_size,
                   apart = round_up(size, line) + 2 * line + MP_MAX(facts->spacing, alignment);
    MP_AUTOVEC mp_pieces pieces = {0};
    mp_array_each (unit, plan->units, plan->count)
        if (unit->uses >> use & 1 && (part == TODAY || unit->cold == (part == COLD)))
            mp_vec_push(&pieces, {(int64_t)(part == TODAY ? unit->offset : unit->new_offset),
                                  MP_MAX(unit->size, 1)});
    mp_pieces_join(&pieces);
    return mp_lines_per_element(&pieces, facts->address & -alignment,
                                facts->in_array ? size : apart, line);
}

static struct mp_proposal try_plan(const struct plan *plan, struct mp_use *uses, size_t use_count)
{
    const struct mp_struct_facts *facts = plan->facts;
    MP_AUTOFREE size_t *order = order_of(plan);
    struct mp_proposal proposal = {plan->splits ? MP_SPLIT : MP_REORDER};
    uint64_t cold_alignment = 1;
    double weight = 0;
    mp_array_each (unit, plan->units, plan->count)
        unit->cold = plan->splits && !(unit->uses & plan->hot_uses);
    proposal.size = lay_out(plan, order, false, &proposal.alignment);
    if (plan->splits)
        proposal.cold_size = lay_out(plan, order, true, &cold_alignment);
    for (size_t i = 0; i < use_count; i++) {
        uses[i].lines_before = lines_of(plan, i, TODAY, facts->size, 1);
        uses[i].lines_after = lines_of(plan, i, HOT, proposal.size, proposal.alignment) +
                              lines_of(plan, i, COLD, proposal.cold_size, cold_alignment);
        proposal.lines_before += uses[i].lines_before * uses[i].weight;
        proposal.lines_after += uses[i].lines_after * uses[i].weight;
        weight += uses[i].weight;
    }
    proposal.lines_before /= MP_MAX(weight, 1e-9);
    proposal.lines_after /= MP_MAX(weight, 1e-9);
    return proposal;
}

static bool is_contended(const struct plan *plan)
{
    mp_array_each (one, plan->units, plan->count)
        for (const struct mp_unit *other = plan->units; other < one; other++)
            if (plan->facts->shared && share_a_line(plan->facts, one, other) &&
                must_part(plan->facts, one, other) && !(one->fixed && other->fixed))
                return true;
    return false;
}

struct mp_proposal mp_arrange(const struct mp_struct_facts *facts, struct mp_unit *units,
                              size_t unit_count, struct mp_use *uses, size_t use_count)
{
    struct plan best = {facts, units, unit_count, UINT64_MAX};
    struct mp_proposal proposal = try_plan(&best, uses, use_count);
    bool can_split = facts->in_array && !facts->apart;
    mp_array_each (unit, units, unit_count)
        can_split &= !unit->fixed && !unit->trailing;
    for (size_t hot = 1; hot <= MP_MIN(use_count, MOST_HOT_USES) && can_split; hot++) {
        const struct plan plan = {facts, units, unit_count, (UINT64_C(1) << hot) - 1, true};
        const struct mp_proposal split = try_plan(&plan, uses, use_count);
        if (split.cold_size && split.lines_after < proposal.lines_after * (1 - LEAST_SAVING)) {
            best = plan;
            proposal = split;
        }
    }
    proposal = try_plan(&best, uses, use_count);
    proposal.separates = is_contended(&best);
    const bool shrinks = proposal.size < facts->size && !facts->apart &&
                         proposal.lines_after <= proposal.lines_before;
    if (use_count && (proposal.separates || shrinks ||
                      proposal.lines_after < proposal.lines_before * (1 - LEAST_SAVING)))
        return proposal;
    mp_array_each (use, uses, use_count)
        use->lines_after = use->lines_before;
    return (struct mp_proposal){MP_KEEP_LAYOUT, facts->size, .lines_before = proposal.lines_before,
                                .lines_after = proposal.lines_before};
}

#include "code/definition.h"

#include "base/table.h"

enum { MAX_SEARCHED = 2048, MAX_STEPS = 4 };

/* Whether the instruction only adds a constant to `reg`, as a loop does to advance a pointer. */
static bool is_step(const struct mp_insn *insn, uint8_t reg)
{
    const struct mp_effect effect = mp_insn_effect(insn, reg);
    const struct mp_sum *sum = &effect.sum;
    return insn->flow != MP_FLOW_CALL && effect.reg == reg && effect.mask == UINT64_MAX &&
           !effect.loads && !insn->stack_change &&
           (sum->index == MP_NO_REG
                ? sum->base == reg
                : sum->base == MP_NO_REG && sum->index == reg && sum->scale == 1);
}

static void enqueue(struct mp_table *seen, uint64_t address)
{
    if (!mp_table_find_word(seen, address))
        mp_table_insert(seen, &address);
}

/* A jump to the start passes arguments as a call does. Go makes one once it has grown the stack. */
static bool restarts(const struct mp_routine *routine, const struct mp_edge *edge)
{
    struct mp_insn jump;
    return !edge->target && mp_routine_at(routine, routine->start + edge->source, &jump) &&
           jump.flow == MP_FLOW_JUMP;
}

struct mp_definitions mp_find_definitions(const struct mp_routine *routine, uint64_t address,
                                          uint8_t reg, uint32_t preserved, bool past_steps)
{
    MP_AUTO(mp_table_deinit) struct mp_table seen = MP_TABLE(uint64_t, 1);
    struct mp_definitions found = {0};
    enqueue(&seen, address);
    for (size_t next = 0; next < seen.count && !routine->computed_jumps; next++) {
        const uint64_t at = *(uint64_t *)mp_table_at(&seen, next);
        size_t count;
        const struct mp_edge *edges = mp_routine_edges(routine, at, &count);
        for (size_t i = 0; i < count; i++)
            if (!restarts(routine, &edges[i]))
                enqueue(&seen, routine->start + edges[i].source);
        struct mp_insn insn = {.address = at};
        if (at != routine->start) {
            if (!mp_routine_before(routine, at, &insn) || seen.count > MAX_SEARCHED)
                return (struct mp_definitions){0};
            if (insn.flow == MP_FLOW_JUMP || insn.flow == MP_FLOW_RETURN ||
                insn.flow == MP_FLOW_STOP)
                continue;
            const uint32_t written = insn.writes | (insn.flow == MP_FLOW_CALL ? ~preserved : 0);
            if (!(written >> reg & 1) ||
                (past_steps && insn.address >= address && is_step(&insn, reg))) {
                enqueue(&seen, insn.address);
                continue;
            }
        }
        if (found.count == MP_MAX_DEFINITIONS)
            return (struct mp_definitions){0};
        found.at[found.count++] = insn;
    }
    return found;
}

/* Steps back to the one instruction that computes `reg` from registers and constants. */
static bool step_back(const struct mp_routine *routine, uint64_t *address, uint8_t reg,
                      struct mp_effect *effect)
{
    const struct mp_definitions found =
        mp_find_definitions(routine, *address, reg, routine->arch->preserved_regs, false);
    if (found.count != 1 || !found.at[0].length)
        return false;
    *address = found.at[0].address;
    *effect = mp_insn_effect(&found.at[0], reg);
    return effect->reg == reg && !effect->thread_local;
}

bool mp_find_constant_address(const struct mp_routine *routine, uint64_t address, uint8_t reg,
                              uint64_t *value)
{
    struct mp_effect effect;
    *value = 0;
    for (int i = 0; i < MAX_STEPS && step_back(routine, &address, reg, &effect); i++) {
        const struct mp_sum *sum = &effect.sum;
        if (effect.loads || effect.mask != UINT64_MAX ||
            (sum->index != MP_NO_REG && (sum->base != MP_NO_REG || sum->scale != 1)))
            return false;
        *value += (uint64_t)sum->displacement;
        reg = sum->index != MP_NO_REG ? sum->index : sum->base;
        if (reg == MP_NO_REG)
            return effect.relative;
    }
    return false;
}

struct mp_multiple mp_find_multiple(const struct mp_routine *routine, uint64_t address, uint8_t reg)
{
    struct mp_multiple found = {1};
    struct mp_effect effect;
    for (int i = 0;
         i < 2 * MAX_STEPS && step_back(routine, &address, reg, &effect) && !effect.loads; i++) {
        const struct mp_sum *sum = &effect.sum;
        if (effect.mask != UINT64_MAX && effect.mask != UINT32_MAX) {
            found.factor *= effect.mask & -effect.mask;
            break;
        }
        if (__builtin_popcount(mp_sum_regs(sum)) > 1)
            break;
        found.addend += found.factor * (uint64_t)sum->displacement;
        found.factor *=
            (sum->base != MP_NO_REG) + (sum->index != MP_NO_REG ? (uint64_t)sum->scale : 0);
        if (!found.factor)
            break;
        reg = sum->index != MP_NO_REG ? sum->index : sum->base;
    }
    return found;
}

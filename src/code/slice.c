#include "code/slice.h"

#include "base/table.h"

/* A load that is needed from this many laps back is part of a chain that has no end. */
enum { LAPS = 3, MAX_SLOTS = 16 };

/* Variables in the stack frame count as registers, since unoptimised code keeps all there. */
static bool in_frame(const struct mp_trail *trail, const struct mp_operand *operand)
{
    return operand->sum.index == MP_NO_REG && mp_reg_bit(operand->sum.base) & trail->frame_regs;
}

/* Going backward: the values that the address is known to be made from. */
struct slice {
    bool sums_only; /* follow only copies, sums and selections, which leave a link a link */
    uint32_t regs;
    bool flags;
    size_t slot_count;
    int64_t slots[MAX_SLOTS];
    /* By lap, the loads that were needed. */
    unsigned wide_loads[LAPS], narrow_loads[LAPS];
    bool moving_pointer;
    bool reloaded; /* it comes from an array that the lap writes, as a virtual register does */
    bool wraps;
    bool scaled; /* an index goes into it */
    bool mixed;  /* something else than a sum goes into it */
};

static bool drop_slot(struct slice *slice, int64_t slot)
{
    for (size_t i = 0; i < slice->slot_count; i++) {
        if (slice->slots[i] == slot) {
            slice->slots[i] = slice->slots[--slice->slot_count];
            return true;
        }
    }
    return false;
}

static void want_slot(struct slice *slice, int64_t slot)
{
    drop_slot(slice, slot);
    if (slice->slot_count < MAX_SLOTS)
        slice->slots[slice->slot_count++] = slot;
}

static uint32_t written_by(const struct mp_trail *trail)
{
    uint32_t regs = 0;
    for (size_t i = 0; i < trail->count; i++)
        regs |= trail->insns[i].writes;
    return regs;
}

static bool stores_to_array(const struct mp_trail *trail, const struct mp_sum *array)
{
    for (size_t i = 0; i < trail->count && array->index != MP_NO_REG; i++) {
        const struct mp_operand *operand = mp_insn_data(&trail->insns[i]);
        if (operand && operand->op & MP_OP_STORE && operand->sum.index != MP_NO_REG &&
            operand->sum.base == array->base && operand->sum.displacement == array->displacement)
            return true;
    }
    return false;
}

static void want_operand(const struct mp_trail *trail, const struct mp_insn *insn, unsigned lap,
                         struct slice *slice)
{
    const struct mp_operand *operand = mp_insn_data(insn);
    if (!operand || !(operand->op & MP_OP_LOAD))
        return;
    if (in_frame(trail, operand)) {
        want_slot(slice, operand->sum.displacement);
        return;
    }
    const uint32_t regs = mp_sum_regs(&operand->sum);
    const bool wide = mp_insn_element(insn) == 8;
    slice->regs |= regs;
    slice->reloaded |= stores_to_array(trail, &operand->sum);
    (wide ? slice->wide_loads : slice->narrow_loads)[lap]++;
    slice->moving_pointer |= wide && regs && (!trail->repeats || regs & written_by(trail));
}

static void step_back(const struct mp_trail *trail, const struct mp_insn *insn, unsigned lap,
                      struct slice *slice)
{
    const struct mp_operand *operand = mp_insn_data(insn);
    if (operand && operand->op & MP_OP_STORE && in_frame(trail, operand) &&
        drop_slot(slice, operand->sum.displacement)) {
        slice->regs |= insn->reads | mp_reg_bit(insn->stored_reg);
        want_operand(trail, insn, lap, slice);
        return;
    }
    if (insn->flow == MP_FLOW_CALL) { /* what it returns is unknown */
        slice->regs &= ~mp_reg_bit(trail->arch->result_reg);
        return;
    }
    const uint32_t written = insn->writes & slice->regs & ~mp_reg_bit(insn->stepped_reg);
    const bool compares = insn->sets_flags && slice->flags;
    if (!written && !compares)
        return;
    slice->regs &= ~written;
    slice->flags &= !compares;
    const struct mp_effect effect =
        written ? mp_insn_effect(insn, (uint8_t)__builtin_ctz(written)) : insn->effect;
    slice->scaled |=
        effect.reg != MP_NO_REG && effect.sum.index != MP_NO_REG && effect.sum.scale > 1;
    slice->wraps |= effect.reg == MP_NO_REG
                        ? !insn->multiplies
                        : effect.mask < UINT32_MAX && !(effect.mask & (effect.mask + 1));
    slice->mixed |= effect.reg == MP_NO_REG && !insn->reads_flags;
    if (effect.reg != MP_NO_REG)
        slice->regs |= mp_sum_regs(&effect.sum);
    else if (!slice->sums_only || insn->reads_flags)
        slice->regs |= insn->reads;
    else
        return;
    slice->flags |= insn->reads_flags && !slice->sums_only;
    want_operand(trail, insn, lap, slice);
}

static struct slice slice_of(const struct mp_trail *trail, bool sums_only)
{
    const struct mp_sum *address = &trail->insns[trail->count - 1].operands[0].sum;
    struct slice slice = {sums_only, mp_sum_regs(address), .scaled = address->index != MP_NO_REG};
    for (unsigned lap = 0; lap < (trail->repeats ? LAPS : 1); lap++)
        for (size_t i = trail->count - !lap; i-- > 0;)
            step_back(trail, &trail->insns[i], lap, &slice);
    return slice;
}

/* Going forward with made-up values: memory that is not written holds a hash of its address. */
struct rehearsal {
    uint64_t seed;
    struct mp_regs regs;
    uint64_t unknowns; /* each result that cannot be worked out is another number */
    struct mp_table frame;
};

static uint64_t made_up(const struct rehearsal *rehearsal, uint64_t number)
{
    /* Small, so that 32-bit arithmetic does not wrap. */
    return mp_hash(MP_KEY(rehearsal->seed, number), 2) % (1 << 12);
}

static uint64_t *slot_at(struct rehearsal *rehearsal, uint64_t address)
{
    uint64_t *entry = mp_table_find(&rehearsal->frame, &address);
    if (!entry) {
        entry = mp_table_insert(&rehearsal->frame, &address);
        entry[1] = made_up(rehearsal, address);
    }
    return entry + 1;
}

/* Gives the address of the instruction's operand. */
static uint64_t rehearse(const struct mp_trail *trail, const struct mp_insn *insn,
                         struct rehearsal *rehearsal)
{
    struct mp_regs *regs = &rehearsal->regs;
    const struct mp_regs before = *regs;
    const struct mp_operand *operand = mp_insn_data(insn);
    uint64_t address = 0, loaded = 0;
    if (operand) {
        mp_sum_value(&operand->sum, &before, &address);
        loaded = made_up(rehearsal, address);
    }
    if (operand && in_frame(trail, operand)) {
        uint64_t *slot = slot_at(rehearsal, address);
        loaded = *slot;
        if (operand->op & MP_OP_STORE)
            *slot = insn->stored_reg != MP_NO_REG ? before.value[insn->stored_reg]
                                                  : made_up(rehearsal, ++rehearsal->unknowns);
    }
    uint32_t written = insn->writes & ~trail->frame_regs;
    if (insn->flow == MP_FLOW_CALL)
        written |= mp_reg_bit(trail->arch->result_reg);
    for (; written; written &= written - 1) {
        const uint8_t reg = (uint8_t)__builtin_ctz(written);
        const struct mp_effect effect = mp_insn_effect(insn, reg);
        uint64_t value;
        if (effect.reg != MP_NO_REG && mp_sum_value(&effect.sum, &before, &value))
            regs->value[reg] = (value + (effect.loads ? loaded : 0)) & effect.mask;
        else
            regs->value[reg] = made_up(rehearsal, ++rehearsal->unknowns);
    }
    return address;
}

static struct rehearsal rehearsal_of(uint64_t seed)
{
    struct rehearsal rehearsal = {seed, {.known = UINT32_MAX}, .frame = MP_TABLE(uint64_t[2], 1)};
    for (; rehearsal.unknowns < MP_REGS; rehearsal.unknowns++)
        rehearsal.regs.value[rehearsal.unknowns] = made_up(&rehearsal, rehearsal.unknowns) << 8;
    return rehearsal;
}

#define UNEVEN UINT64_MAX

/* The amount that the address moves by, if that is the same in several laps; else UNEVEN. */
static uint64_t rehearsed_stride(const struct mp_trail *trail, uint64_t seed)
{
    enum { REHEARSED_LAPS = 5 };
    struct rehearsal rehearsal = rehearsal_of(seed);
    uint64_t at[REHEARSED_LAPS] = {0};
    for (size_t lap = 0; lap < REHEARSED_LAPS; lap++)
        for (size_t i = 0; i < trail->count; i++)
            at[lap] = rehearse(trail, &trail->insns[i], &rehearsal);
    mp_table_deinit(&rehearsal.frame);
    const uint64_t step = at[2] - at[1];
    return at[3] - at[2] == step && at[4] - at[3] == step ? mp_step_length(step) : UNEVEN;
}

void mp_slice_address(const struct mp_trail *trail, struct mp_laps *laps)
{
    const struct slice sums = slice_of(trail, true), all = slice_of(trail, false);
    const unsigned last = LAPS - 1;
    laps->wraps = all.wraps && trail->repeats;
    laps->through_pointer = sums.moving_pointer;
    /* Without a loop, only a lookup in a table is known not to follow a pointer of the caller's. */
    if (!trail->repeats) {
        laps->addressing = sums.mixed || sums.scaled ? MP_ADDRESS_COMPUTED : MP_ADDRESS_UNKNOWN;
        return;
    }
    /* An index is a link only if nothing else goes into the address, such as an automaton's input.
     */
    if (sums.wide_loads[last] ||
        (all.narrow_loads[last] == 1 && sums.narrow_loads[last] && !sums.mixed)) {
        laps->addressing = MP_ADDRESS_LINKED;
    } else if (all.wide_loads[last] || all.narrow_loads[last]) {
        laps->addressing = MP_ADDRESS_CHAINED;
    } else if (!all.reloaded) {
        const uint64_t one = rehearsed_stride(trail, 1), other = rehearsed_stride(trail, 2);
        /* If the shortest lap leaves the address as it is, some other lap decides it. */
        laps->addressing = one == UNEVEN || other == UNEVEN ? MP_ADDRESS_COMPUTED
                           : one || other                   ? MP_ADDRESS_STEPPED
                                                            : MP_ADDRESS_UNKNOWN;
        laps->stride = one == other && one != UNEVEN ? one : 0;
    }
}

size_t mp_fixed_neighbours(const struct mp_trail *trail, struct mp_piece *pieces, size_t room)
{
    enum { SEEDS = 3 };
    /* In a loop, those that follow the access are in the next turn of the trail. */
    const size_t count = trail->count, steps = trail->repeats ? 2 * count - 1 : count;
    MP_AUTOFREE uint64_t(*at)[SEEDS] = mp_zalloc(steps, sizeof(*at));
    for (size_t seed = 0; seed < SEEDS; seed++) {
        struct rehearsal rehearsal = rehearsal_of(seed);
        for (size_t i = 0; i < steps; i++)
            at[i][seed] = rehearse(trail, &trail->insns[i % count], &rehearsal);
        mp_table_deinit(&rehearsal.frame);
    }
    size_t found = 0;
    for (size_t i = 0; i < steps; i++) {
        const struct mp_operand *operand = mp_insn_data(&trail->insns[i % count]);
        const uint64_t distance = at[i][0] - at[count - 1][0];
        bool fixed = operand;
        for (size_t seed = 1; seed < SEEDS; seed++)
            fixed &= at[i][seed] - at[count - 1][seed] == distance;
        if (fixed && found++ < room)
            pieces[found - 1] = (struct mp_piece){(int64_t)distance, operand->size};
    }
    return found;
}

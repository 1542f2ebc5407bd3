/*
 * Recovers the address that an instruction accessed, even if a register of its operand has been
 * overwritten since, by undoing or repeating the instructions before the stop.
 */
#include "code/blame.h"

enum { MAX_HISTORY = 24, MAX_STEPS = 96 };

/* The last instruction before the stop, then those that must have run before it. */
struct history {
    const struct mp_stop *stop;
    struct mp_insn at[MAX_HISTORY];
    size_t count;
    unsigned steps;
    enum mp_trust trust;
};

static bool value_before(struct history *history, size_t age, uint8_t reg, uint64_t *value);

static bool regs_before(struct history *history, size_t age, const struct mp_sum *sum,
                        struct mp_regs *regs)
{
    const uint8_t needed[] = {sum->base, sum->index};
    for (size_t i = 0; i < MP_COUNT(needed); i++) {
        uint64_t value;
        if (needed[i] == MP_NO_REG)
            continue;
        if (!value_before(history, age, needed[i], &value))
            return false;
        mp_regs_set(regs, needed[i], value);
    }
    return true;
}

static bool address_before(struct history *history, size_t age, const struct mp_operand *operand,
                           uint64_t *address)
{
    struct mp_regs regs = {0};
    if (operand->thread_local)
        regs.thread_pointer = history->stop->thread_pointer(history->stop->context);
    return regs_before(history, age, &operand->sum, &regs) &&
           mp_operand_address(operand, &regs, address);
}

static bool stored_since(struct history *history, size_t age, uint64_t address, unsigned size)
{
    for (size_t i = 0; i < age; i++) {
        const struct mp_operand *operand = history->at[i].operands;
        uint64_t stored;
        if (history->at[i].operand_count && operand->op & MP_OP_STORE &&
            address_before(history, i, operand, &stored) && stored < address + size &&
            stored + operand->size > address)
            return true;
    }
    return false;
}

static bool result_of(struct history *history, size_t age, uint8_t reg, uint64_t *value)
{
    const struct mp_insn *insn = &history->at[age];
    const struct mp_effect effect = mp_insn_effect(insn, reg);
    struct mp_regs regs = {0};
    if (effect.reg != reg || !regs_before(history, age, &effect.sum, &regs) ||
        !mp_sum_value(&effect.sum, &regs, value))
        return false;
    if (effect.thread_local) {
        uint64_t pointer = history->stop->thread_pointer(history->stop->context);
        if (!pointer)
            return false;
        *value += pointer;
    }
    if (effect.loads) {
        uint64_t address, loaded;
        unsigned size = mp_insn_element(insn);
        if (!address_before(history, age, insn->operands, &address))
            return false;
        address += effect.load_offset;
        if (stored_since(history, age, address, size))
            return false;
        enum mp_trust trust = history->stop->read(history->stop->context, address, size, &loaded);
        if (trust == MP_TRUST_NONE)
            return false;
        history->trust = MP_MIN(history->trust, trust);
        *value += mp_extend(loaded, size, effect.load_signed);
    }
    *value &= effect.mask;
    return true;
}

/*
 * The value of `reg` before the instruction history->at[age]. It undoes later additions of
 * constants if nothing else wrote the register, and otherwise repeats the instruction that set it.
 */
static bool value_before(struct history *history, size_t age, uint8_t reg, uint64_t *value)
{
    if (++history->steps > MAX_STEPS)
        return false;
    bool undone = mp_regs_has(&history->stop->regs, reg);
    *value = history->stop->regs.value[reg];
    for (const struct mp_insn *insn = history->at; insn <= history->at + age; insn++) {
        if (insn->writes >> reg & 1) {
            const struct mp_effect effect = mp_insn_effect(insn, reg);
            undone &= mp_effect_adds_constant(&effect, reg);
            *value -= (uint64_t)effect.sum.displacement;
        }
    }
    if (undone)
        return true;
    for (size_t i = age + 1; i < history->count; i++)
        if (history->at[i].writes >> reg & 1)
            return result_of(history, i, reg, value);
    return false;
}

static bool is_whole_load(const struct mp_insn *insn)
{
    const struct mp_effect *effect = &insn->effect;
    return effect->reg != MP_NO_REG && effect->loads && mp_insn_element(insn) == 8 &&
           effect->sum.base == MP_NO_REG && effect->sum.index == MP_NO_REG;
}

/*
 * Memory that is read after the sample may have changed. An address derived from it is confirmed if
 * it still holds the value that the instruction loaded.
 */
static bool explains_result(const struct mp_stop *stop, const struct mp_insn *insn,
                            uint64_t address)
{
    uint64_t current, loaded = is_whole_load(insn) ? stop->regs.value[insn->effect.reg] : 0;
    return loaded > UINT16_MAX &&
           stop->read(stop->context, address, 8, &current) != MP_TRUST_NONE && current == loaded;
}

/*
 * Whether a load's result is its own address register in the next iteration of a loop, with nothing
 * else changing its registers.
 */
static bool is_pointer_chase(const struct mp_routine *routine, const struct mp_insn *load)
{
    const struct mp_sum *sum = &load->operands[0].sum;
    const uint32_t used = mp_sum_regs(sum);
    struct mp_insn insn = *load;
    for (int i = 0; i < MAX_HISTORY && load->effect.reg != MP_NO_REG; i++) {
        bool back = insn.flow == MP_FLOW_JUMP ||
                    (insn.flow == MP_FLOW_BRANCH && insn.target <= load->address);
        if (!mp_routine_at(routine, back ? insn.target : insn.address + insn.length, &insn) ||
            insn.flow > MP_FLOW_JUMP)
            return false;
        /* An unrolled loop repeats the load. */
        if (insn.writes & used)
            return insn.effect.loads && insn.writes == load->writes &&
                   insn.operands[0].sum.base == sum->base &&
                   insn.operands[0].sum.index == sum->index &&
                   insn.operands[0].sum.displacement == sum->displacement;
    }
    return false;
}

static bool extend_history(struct history *history, const struct mp_routine *routine)
{
    bool more = history->count < MAX_HISTORY &&
                mp_routine_sole_predecessor(routine, history->at[history->count - 1].address,
                                            &history->at[history->count]);
    history->count += more;
    return more;
}

enum mp_trust mp_recover_address(const struct mp_routine *routine, const struct mp_stop *stop,
                                 const struct mp_insn *last, const struct mp_insn *insn,
                                 const struct mp_operand *operand, uint64_t *address)
{
    struct history history;
    history.stop = stop;
    history.at[0] = *last;
    history.count = 1;
    history.steps = 0;
    history.trust = MP_TRUST_SAMPLED;
    while (history.at[history.count - 1].address != insn->address)
        if (!extend_history(&history, routine))
            return MP_TRUST_NONE;
    size_t age = history.count - 1;
    if (address_before(&history, age, operand, address))
        return history.trust;

    /* A string operation leaves its pointer one element further on. */
    if (!age && insn->counter != MP_NO_REG && mp_operand_address(operand, &stop->regs, address)) {
        *address -= operand->size;
        return MP_TRUST_STEADY;
    }
    while (extend_history(&history, routine))
        continue;
    if (address_before(&history, age, operand, address)) {
        if (history.trust > MP_TRUST_LATER)
            return routine->computed_jumps ? MP_TRUST_STEADY : history.trust;
        if (!age && explains_result(stop, insn, *address))
            return MP_TRUST_STEADY;
    }
    /* In a pointer chase, the next address is as good a sample as the last. */
    if (!age && is_pointer_chase(routine, insn) &&
        mp_operand_address(operand, &stop->regs, address) && *address > UINT16_MAX)
        return MP_TRUST_STEADY;
    return MP_TRUST_NONE;
}

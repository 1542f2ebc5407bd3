#include "code/insn.h"

struct mp_effect mp_insn_effect(const struct mp_insn *insn, uint8_t reg)
{
    struct mp_effect effect = insn->effect;
    if (reg == insn->stepped_reg)
        return (struct mp_effect){reg, .sum = {reg, MP_NO_REG, .displacement = insn->step},
                                  .mask = UINT64_MAX};
    if (reg == insn->second_reg && effect.loads) {
        effect.reg = reg;
        effect.load_offset = (uint8_t)mp_insn_element(insn);
    }
    if (effect.reg != reg)
        effect.reg = MP_NO_REG;
    return effect;
}

uint64_t mp_extend(uint64_t value, unsigned size, bool is_signed)
{
    unsigned spare = size && size < 8 ? 64 - 8 * size : 0;
    return is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

bool mp_sum_value(const struct mp_sum *sum, const struct mp_regs *regs, uint64_t *value)
{
    if (!mp_regs_has(regs, sum->base) || !mp_regs_has(regs, sum->index))
        return false;
    *value = (uint64_t)sum->displacement;
    if (sum->base != MP_NO_REG)
        *value += regs->value[sum->base];
    if (sum->index != MP_NO_REG)
        *value += mp_extend(regs->value[sum->index], sum->index_size, sum->index_signed) *
                  (uint64_t)sum->scale;
    return true;
}

bool mp_operand_address(const struct mp_operand *operand, const struct mp_regs *regs,
                        uint64_t *address)
{
    if (operand->opaque || (operand->thread_local && !regs->thread_pointer) ||
        !mp_sum_value(&operand->sum, regs, address))
        return false;
    if (operand->narrow)
        *address = (uint32_t)*address;
    if (operand->tagged)
        *address = mp_extend(*address, 7, true);
    if (operand->thread_local)
        *address += regs->thread_pointer;
    return true;
}

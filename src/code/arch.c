/* The table of the architectures whose code can be decoded. */
#include "code/insn.h"

static const struct mp_arch *const architectures[] = {&mp_arch_x86_64, &mp_arch_arm64};

const struct mp_arch *mp_arch_find(unsigned machine)
{
    for (size_t i = 0; i < MP_COUNT(architectures); i++)
        if (architectures[i]->machine == machine)
            return architectures[i];
    return NULL;
}

const struct mp_arch *mp_arch_native(void)
{
#ifdef __x86_64__
    return &mp_arch_x86_64;
#elif defined(__aarch64__) && defined(__AARCH64EL__)
    return &mp_arch_arm64;
#else
    return NULL;
#endif
}

uint8_t mp_arch_from_dwarf(const struct mp_arch *arch, unsigned number)
{
    for (uint8_t reg = 0; reg < arch->reg_count; reg++)
        if (arch->dwarf_regs[reg] == number)
            return reg;
    return MP_NO_REG;
}

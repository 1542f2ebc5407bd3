#include "symbols/unwind.h"

#include <dwarf.h>
#include <sys/mman.h>

enum { MAX_RULES = 1 << 17 };

/* How to get from a frame to its caller's. Offsets are from the caller's stack pointer. */
struct rule {
    uint64_t binary, address;
    bool tried, valid, outermost;
    uint8_t base, return_reg; /* `return_reg` holds the return address if it is not saved */
    int32_t size, return_at;
    int16_t saved_at[MP_REGS]; /* 0 if the register is unchanged */
};

void mp_unwinder_init(struct mp_unwinder *unwinder, struct mp_machine *machine,
                      const struct mp_arch *arch)
{
    *unwinder = (struct mp_unwinder){machine, arch, MP_TABLE(struct rule, 2)};
}

void mp_unwinder_deinit(struct mp_unwinder *unwinder)
{
    mp_table_deinit(&unwinder->rules);
}

/* Gives 0 unless the register was saved at a fixed distance from the caller's stack pointer. */
static int32_t saved_offset(Dwarf_Frame *frame, int dwarf_reg)
{
    Dwarf_Op buffer[3], *ops;
    size_t count;
    bool saved = dwarf_frame_register(frame, dwarf_reg, buffer, &ops, &count) == 0 && count == 2 &&
                 ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst;
    return saved ? (int32_t)ops[1].number : 0;
}

static void read_rule(const struct mp_arch *arch, struct mp_binary *binary, struct rule *rule)
{
    Dwarf_Addr bias;
    MP_AUTOFREE Dwarf_Frame *frame = NULL;
    Dwarf_CFI *cfi = dwfl_module_eh_cfi(binary->module, &bias);
    if (!cfi || dwarf_cfi_addrframe(cfi, rule->address - bias, &frame) != 0)
        return;
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops[0].atom != DW_OP_bregx)
        return;
    int column = dwarf_frame_info(frame, NULL, NULL, NULL);
    rule->base = mp_arch_from_dwarf(arch, (unsigned)ops[0].number);
    rule->size = (int32_t)ops[0].number2;
    rule->return_at = saved_offset(frame, column);
    rule->return_reg = rule->return_at ? MP_NO_REG : mp_arch_from_dwarf(arch, (unsigned)column);
    rule->outermost = !rule->return_at && rule->return_reg == MP_NO_REG;
    rule->valid = rule->base != MP_NO_REG;
    for (uint8_t reg = 0; reg < arch->reg_count; reg++)
        rule->saved_at[reg] = (int16_t)saved_offset(frame, arch->dwarf_regs[reg]);
}

static struct rule rule_at(struct mp_unwinder *unwinder, struct mp_image image, uint64_t ip)
{
    const struct mp_arch *arch = unwinder->arch;
    if (unwinder->rules.count > MAX_RULES)
        mp_table_deinit(&unwinder->rules);
    if (image.binary) {
        struct rule *rule =
            mp_table_get(&unwinder->rules, MP_KEY((uintptr_t)image.binary, ip - image.bias));
        if (!rule->tried)
            read_rule(arch, image.binary, rule);
        rule->tried = true;
        if (rule->valid)
            return *rule;
    }
    /*
     * Without a usable rule, follow the frame pointer. Generated code keeps one, and so do
     * functions that realign their stack.
     */
    struct rule chain = {.base = arch->frame_pointer, .size = 16, .return_at = -8};
    chain.saved_at[arch->frame_pointer] = -16;
    return chain;
}

static bool read_stack(struct mp_cursor stack, uint64_t offset, uint64_t *value)
{
    mp_take(&stack, offset);
    *value = mp_u64(&stack);
    return !stack.failed;
}

bool mp_unwind_step(struct mp_unwinder *unwinder, struct mp_space *space, struct mp_unwinding *at)
{
    const struct mp_arch *arch = unwinder->arch;
    struct mp_regs *regs = &at->regs;
    struct mp_map *map = mp_machine_map(unwinder->machine, space, at->ip);
    if (!map)
        return false;
    if (!at->depth)
        at->top = regs->value[arch->stack_pointer];
    /* A return address may lie just past the end of the function that made the call. */
    struct rule rule =
        rule_at(unwinder, mp_space_image(space, map, at->ip), at->ip - (at->depth > 0));
    uint64_t caller = regs->value[rule.base] + (uint64_t)(int64_t)rule.size, value;
    /* Only the innermost function can still have its return address in a register. */
    if (rule.outermost || (at->depth && !rule.return_at) || !mp_regs_has(regs, rule.base) ||
        caller + !at->depth <= regs->value[arch->stack_pointer])
        return false;
    if (!rule.return_at)
        at->ip = regs->value[rule.return_reg];
    else if (!read_stack(at->stack, caller + (uint64_t)(int64_t)rule.return_at - at->top, &at->ip))
        return false;
    /*
     * In an epilogue, a register's slot may already be popped, and so outside the copy of the
     * stack. The register has then been restored, and keeps its value.
     */
    for (uint8_t reg = 0; reg < arch->reg_count; reg++)
        if (rule.saved_at[reg] &&
            read_stack(at->stack, caller + (uint64_t)(int64_t)rule.saved_at[reg] - at->top, &value))
            mp_regs_set(regs, reg, value);
    regs->value[arch->stack_pointer] = caller;
    at->ip &= arch->code_mask;
    at->depth++;
    map = mp_machine_map(unwinder->machine, space, at->ip);
    return map && map->prot & PROT_EXEC;
}

size_t mp_unwind(struct mp_unwinder *unwinder, struct mp_space *space, uint64_t ip,
                 struct mp_regs regs, struct mp_cursor stack, uint64_t *returns, size_t capacity)
{
    struct mp_unwinding at = {ip, regs, stack};
    size_t count = 0;
    while (count < capacity && mp_unwind_step(unwinder, space, &at))
        returns[count++] = at.ip;
    return count;
}

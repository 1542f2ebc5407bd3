#include "code/surroundings.h"

/* How many instructions are followed. A loop that waits is shorter. */
enum { REACH = 16 };

struct code {
    const struct mp_arch *arch;
    struct mp_cursor (*bytes)(void *context, uint64_t address);
    void *context;
};

static bool decode(const struct code *code, uint64_t address, struct mp_insn *insn)
{
    return code->arch->decode(code->bytes(code->context, address), address, insn);
}

static uint32_t registers_of(const struct mp_operand *operand)
{
    return (operand->sum.base == MP_NO_REG ? 0 : 1U << operand->sum.base) |
           (operand->sum.index == MP_NO_REG ? 0 : 1U << operand->sum.index);
}

/* Follows the code up to the first branch, or until a register of the address changes. */
static void find_neighbours(const struct code *code, struct mp_insn insn,
                            struct mp_surroundings *out)
{
    const struct mp_operand own = insn.operands[0];
    for (int i = 0; i < REACH; i++) {
        const struct mp_operand *next = mp_insn_data(&insn);
        if (next && !next->opaque && next->thread_local == own.thread_local &&
            next->sum.base == own.sum.base && next->sum.index == own.sum.index &&
            (own.sum.index == MP_NO_REG || next->sum.scale == own.sum.scale)) {
            uint64_t distance = (uint64_t)next->sum.displacement - (uint64_t)own.sum.displacement;
            __uint128_t bits = (int64_t)distance == (int32_t)distance
                                   ? mp_neighbourhood_bits((int32_t)distance, next->size)
                                   : 0;
            out->accessed |= bits;
            out->written |= next->op & MP_OP_STORE ? bits : 0;
        }
        if (insn.flow != MP_FLOW_NEXT || insn.writes & registers_of(&own) ||
            !decode(code, insn.address + insn.length, &insn))
            return;
    }
}

/*
 * A loop waits if it stores nothing, and either relaxes the core or only loads the same addresses
 * again and compares. One that counts or sums without relaxing is at work.
 */
static bool loop_waits(const struct code *code, uint64_t start, uint64_t last)
{
    struct mp_insn insn;
    uint32_t written = 0, addressing = 0;
    bool relaxes = false, loads = false, computes = false;
    for (int i = 0; start <= last; i++, start += insn.length) {
        if (i == REACH || !decode(code, start, &insn) || insn.flow == MP_FLOW_CALL ||
            insn.flow == MP_FLOW_RETURN)
            return false;
        const struct mp_operand *operand = mp_insn_data(&insn);
        if (operand && operand->op & MP_OP_STORE)
            return false;
        bool tests = insn.flow != MP_FLOW_NEXT || insn.padding || (insn.sets_flags && !insn.writes);
        relaxes |= insn.relaxes;
        loads |= operand != NULL;
        computes |= !tests && !(operand && insn.effect.loads && !insn.sets_flags);
        written |= insn.writes;
        addressing |= operand ? registers_of(operand) : 0;
    }
    return relaxes || (loads && !computes && !(written & addressing));
}

static bool spins(const struct code *code, struct mp_insn insn)
{
    const uint64_t address = insn.address;
    for (int i = 0; i < REACH; i++) {
        bool leaves = insn.flow == MP_FLOW_BRANCH || insn.flow == MP_FLOW_JUMP;
        if (leaves && insn.target && insn.target <= address &&
            loop_waits(code, insn.target, insn.address))
            return true;
        if ((insn.flow != MP_FLOW_NEXT && insn.flow != MP_FLOW_BRANCH) ||
            !decode(code, insn.address + insn.length, &insn))
            break;
    }
    return false;
}

struct mp_surroundings mp_surroundings_of(const struct mp_arch *arch, uint64_t address,
                                          struct mp_cursor (*code)(void *context, uint64_t address),
                                          void *context)
{
    const struct code source = {arch, code, context};
    struct mp_surroundings out = {0};
    struct mp_insn insn, next;
    if (!decode(&source, address, &insn))
        return out;
    out.spins = insn.relaxes || spins(&source, insn);
    if (insn.operand_count != 1)
        return out;
    out.size = insn.operands[0].size;
    out.modifies = insn.operands[0].op == MP_OP_MODIFY;
    out.checks_nil =
        insn.may_check_nil && decode(&source, address + insn.length, &next) && !next.reads_flags;
    if (!out.checks_nil)
        find_neighbours(&source, insn, &out);
    return out;
}

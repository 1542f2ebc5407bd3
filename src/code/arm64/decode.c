/* The top level of the arm64 decoder, and its branches and system instructions. */
#include "code/arm64/decode.h"

/*
 * The fields of a branch's `condition`. It is 0 for a branch that tests the flags, which the kernel
 * does not sample.
 */
enum { TESTED_REG = 31, TESTED_BIT_SHIFT = 5, IF_SET = 1 << 11, ON_BIT = 1 << 12 };
enum { ON_WORD = 1 << 13, ON_DOUBLEWORD = 1 << 14 };

static void branch(struct mp_insn *insn, enum mp_flow flow, int64_t instructions)
{
    insn->flow = flow;
    insn->target = insn->address + (uint64_t)instructions * 4;
}

static void decode_computed_branch(uint32_t word, struct mp_insn *insn)
{
    static const enum mp_flow flows[] = {MP_FLOW_JUMP, MP_FLOW_CALL, MP_FLOW_RETURN};
    unsigned kind = mp_arm64_bits(word, 23, 21);
    insn->flow = kind < MP_COUNT(flows) ? flows[kind] : MP_FLOW_STOP;
    bool authenticates = mp_arm64_bit(word, 11);
    insn->target_reg =
        insn->flow == MP_FLOW_RETURN && authenticates ? MP_ARM64_LR : mp_arm64_reg(word, 5);
}

/* Pointer authentication is encoded as hints, so that older cores ignore it. */
static void decode_hint(uint32_t word, struct mp_insn *insn)
{
    enum {
        NOP,
        YIELD,
        WAIT_FOR_EVENT,
        STRIP_LR = 7,
        SIGN_X17 = 8,
        SIGN_LR = 24,
        CHECK_LR = 28,
        CHECK_FEATURE = 40
    };
    unsigned hint = mp_arm64_bits(word, 11, 5);
    insn->padding = hint == NOP;
    insn->relaxes = hint == YIELD || hint == WAIT_FOR_EVENT;
    if (hint == STRIP_LR || (hint & ~3U) == CHECK_LR)
        mp_arm64_compute(insn, MP_ARM64_LR, mp_arm64_offset(MP_ARM64_LR, 0), MP_ARM64_CODE_MASK);
    else if ((hint & ~3U) == SIGN_LR)
        mp_arm64_write(insn, MP_ARM64_LR);
    else if ((hint & ~6U) == SIGN_X17)
        mp_arm64_write(insn, 17);
    else if (hint == CHECK_FEATURE)
        mp_arm64_write(insn, 16);
}

static void decode_system(uint32_t word, struct mp_insn *insn)
{
    const uint32_t read_tpidr = 0xd53bd040, dc_zva = 0xd50b7420, dc_gzva = 0xd50b7480,
                   dsb = 0xd503309f, dmb = 0xd50330bf;
    uint8_t reg = mp_arm64_reg(word, 0);
    uint32_t operation = word & ~31U;
    if ((word & 0xfffff01f) == 0xd503201f) {
        decode_hint(word, insn);
    } else if (operation == read_tpidr) {
        mp_arm64_compute(insn, reg, mp_arm64_offset(MP_NO_REG, 0), UINT64_MAX);
        insn->effect.thread_local = true;
    } else if (operation == dc_zva || operation == dc_gzva) {
        /* It zeroes the block around the address, and the core decides how large a block is. */
        mp_arm64_access(insn, MP_OP_STORE, 0, mp_arm64_offset(reg, 0));
    } else if (mp_arm64_bit(word, 21)) {
        mp_arm64_write(insn, reg);
    }
    insn->fence = (word & ~0xf00U) == dsb || (word & ~0xf00U) == dmb;
}

static void decode_control(uint32_t word, struct mp_insn *insn)
{
    unsigned test = mp_arm64_reg_or_sp(word, 0) | (mp_arm64_bit(word, 24) ? IF_SET : 0);
    if ((word & 0x7c000000) == 0x14000000) {
        branch(insn, word >> 31 ? MP_FLOW_CALL : MP_FLOW_JUMP, mp_arm64_signed(word, 25, 0));
    } else if ((word & 0x7e000000) == 0x34000000) {
        branch(insn, MP_FLOW_BRANCH, mp_arm64_signed(word, 23, 5));
        insn->condition = (uint16_t)(test | (word >> 31 ? ON_DOUBLEWORD : ON_WORD));
    } else if ((word & 0x7e000000) == 0x36000000) {
        unsigned bit = word >> 31 << 5 | mp_arm64_bits(word, 23, 19);
        branch(insn, MP_FLOW_BRANCH, mp_arm64_signed(word, 18, 5));
        insn->condition = (uint16_t)(test | ON_BIT | bit << TESTED_BIT_SHIFT);
    } else if (word >> 24 == 0x54) {
        branch(insn, MP_FLOW_BRANCH, mp_arm64_signed(word, 23, 5));
    } else if ((word & 0xffe0001f) == 0xd4000001) { /* a system call */
        mp_arm64_write(insn, 0);
    } else if (word >> 24 == 0xd5) {
        decode_system(word, insn);
    } else if (word >> 25 == 0x6b) {
        decode_computed_branch(word, insn);
    } else {
        insn->flow = MP_FLOW_STOP;
    }
    if (insn->flow == MP_FLOW_CALL)
        mp_arm64_compute(insn, MP_ARM64_LR,
                         mp_arm64_offset(MP_NO_REG, (int64_t)(insn->address + 4)), UINT64_MAX);
}

/* Every aligned word decodes, so data among the code does not hide the instructions after it. */
bool mp_arm64_decode(struct mp_cursor bytes, uint64_t address, struct mp_insn *insn)
{
    if (mp_left(&bytes) < 4 || address % 4)
        return false;
    uint32_t word = mp_arm64_word(bytes.at);
    *insn = mp_insn_blank(address, 4);
    unsigned group = mp_arm64_bits(word, 28, 25);
    if ((group & 5) == 4)
        mp_arm64_decode_memory(word, insn);
    else if ((group & 7) == 5)
        mp_arm64_decode_register(word, insn);
    else if ((group & 7) == 7)
        mp_arm64_decode_simd(word, insn);
    else if ((group & 14) == 8)
        mp_arm64_decode_immediate(word, insn);
    else if ((group & 14) == 10)
        decode_control(word, insn);
    else if (group == 2)
        mp_arm64_decode_sve(word, insn);
    else if (group == 0 && word >> 31)
        mp_arm64_decode_sme(word, insn);
    else
        insn->flow = MP_FLOW_STOP;
    return true;
}

bool mp_arm64_condition_holds(const struct mp_insn *insn, const struct mp_regs *regs, bool *holds)
{
    unsigned condition = insn->condition;
    uint8_t reg = mp_arm64_reg(condition & TESTED_REG, 0);
    if (!condition || !mp_regs_has(regs, reg))
        return false;
    uint64_t mask = condition & ON_BIT    ? UINT64_C(1) << (condition >> TESTED_BIT_SHIFT & 63)
                    : condition & ON_WORD ? UINT32_MAX
                                          : UINT64_MAX;
    *holds = (reg != MP_NO_REG && regs->value[reg] & mask) == ((condition & IF_SET) != 0);
    return true;
}

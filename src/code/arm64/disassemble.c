/*
 * arm64 instructions as text. Capstone is loaded only here, and only if it is installed, since
 * relocating it would slow the start of every command. Its version 4 lacks the atomics.
 */
#include "base/memory.h"
#include "code/arm64/decode.h"

#include <dlfcn.h>
#include <inttypes.h>

#if __has_include(<capstone/capstone.h>)
#include <capstone/capstone.h>
#endif

#if defined(CS_API_MAJOR) && CS_API_MAJOR < 6
#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

static char *format_with_capstone(const uint8_t *bytes, uint64_t address)
{
    MP_AUTOFREE char *name = mp_format("libcapstone.so.%d", CS_API_MAJOR);
    void *library = dlopen(name, RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return NULL;
    char *text = NULL;
    csh handle;
    cs_insn *insn;
    if (FIND(library, cs_open)(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) == CS_ERR_OK) {
        if (FIND(library, cs_disasm)(handle, bytes, 4, address, 1, &insn)) {
            text = mp_format("%s%s%s", insn->mnemonic, *insn->op_str ? " " : "", insn->op_str);
            FIND(library, cs_free)(insn, 1);
        }
        FIND(library, cs_close)(&handle);
    }
    dlclose(library);
    return text;
}
#else
static char *format_with_capstone(const uint8_t *bytes, uint64_t address)
{
    (void)bytes;
    (void)address;
    return NULL;
}
#endif

static const char *name_of(struct mp_arena *arena, uint8_t reg, bool wide)
{
    char kind = wide ? 'x' : 'w';
    return reg == MP_NO_REG     ? mp_arena_format(arena, "%czr", kind)
           : reg == MP_ARM64_SP ? "sp"
                                : mp_arena_format(arena, "%c%u", kind, reg);
}

static char *format_atomic(struct mp_arena *arena, uint32_t word, const struct mp_operand *operand)
{
    static const char *const names[] = {"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                        "ldsmin", "ldumax", "ldumin", "swp"};
    bool compares = !mp_arm64_bit(word, 29), pair = compares && !mp_arm64_bit(word, 23);
    bool wide = operand->size == (pair ? 16 : 8);
    const char *name = pair ? "casp" : compares ? "cas" : names[mp_arm64_bits(word, 15, 12)];
    const char *registers = "";
    for (int low = 16; low >= 0; low -= 16)
        for (uint32_t next = 0; next <= pair; next++)
            registers = mp_arena_format(arena, "%s%s, ", registers,
                                        name_of(arena, mp_arm64_reg(word >> low | next, 0), wide));
    return mp_format("%s%s%s%s %s[%s]", name, mp_arm64_bit(word, compares ? 22 : 23) ? "a" : "",
                     mp_arm64_bit(word, compares ? 15 : 22) ? "l" : "",
                     operand->size == 1   ? "b"
                     : operand->size == 2 ? "h"
                                          : "",
                     registers, name_of(arena, operand->sum.base, true));
}

/* The word itself, with what the decoder knows of it. */
static char *format_raw(struct mp_arena *arena, uint32_t word, const struct mp_insn *insn)
{
    static const char *const flows[] = {[MP_FLOW_BRANCH] = "branch",
                                        [MP_FLOW_JUMP] = "jump",
                                        [MP_FLOW_CALL] = "call",
                                        [MP_FLOW_RETURN] = "return",
                                        [MP_FLOW_STOP] = NULL};
    const struct mp_operand *operand = insn->operands;
    const char *remark = flows[insn->flow];
    if (insn->target)
        remark = mp_arena_format(arena, "%s %#" PRIx64, remark, insn->target);
    if (insn->operand_count && operand->op)
        remark = operand->op == MP_OP_LOAD ? "load" : "store";
    if (insn->operand_count && operand->op && operand->sum.base != MP_NO_REG)
        remark =
            mp_arena_format(arena, "%s via %s", remark, name_of(arena, operand->sum.base, true));
    return mp_format(".inst 0x%08x%s%s", word, remark ? " // " : "", remark ? remark : "");
}

char *mp_arm64_format(struct mp_cursor bytes, uint64_t address, uint64_t *named)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    struct mp_insn insn;
    *named = 0;
    if (!mp_arm64_decode(bytes, address, &insn))
        return mp_format("(bad)");
    uint32_t word = mp_arm64_word(bytes.at);
    const struct mp_regs none = {0};
    if (!insn.operand_count || !mp_operand_address(insn.operands, &none, named))
        *named = insn.target;
    if (insn.operand_count && insn.operands[0].op == MP_OP_MODIFY)
        return format_atomic(&arena, word, insn.operands);
    char *text = format_with_capstone(bytes.at, address);
    return text ? text : format_raw(&arena, word, &insn);
}

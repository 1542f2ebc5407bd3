/* What the files of the arm64 decoder share. Registers have the numbers of their encoding. */
#pragma once

#include "code/insn.h"

enum { MP_ARM64_FP = 29, MP_ARM64_LR = 30, MP_ARM64_SP = 31 };

/* A signed code pointer keeps its signature above these bits. */
#define MP_ARM64_CODE_MASK ((UINT64_C(1) << 48) - 1)

/* Code is little-endian even where data is not. */
static inline uint32_t mp_arm64_word(const uint8_t *bytes)
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static inline unsigned mp_arm64_bits(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((2U << (high - low)) - 1);
}

static inline bool mp_arm64_bit(uint32_t word, unsigned bit)
{
    return word >> bit & 1;
}

static inline int64_t mp_arm64_signed(uint32_t word, unsigned high, unsigned low)
{
    return (int32_t)(word << (31 - high)) >> (31 - high + low);
}

/* Number 31 is the stack pointer in some fields, and reads as zero in the others. */
static inline uint8_t mp_arm64_reg_or_sp(uint32_t word, unsigned low)
{
    return word >> low & 31;
}

static inline uint8_t mp_arm64_reg(uint32_t word, unsigned low)
{
    return (word >> low & 31) == 31 ? MP_NO_REG : word >> low & 31;
}

static inline void mp_arm64_write(struct mp_insn *insn, uint8_t reg)
{
    insn->writes |= mp_reg_bit(reg);
}

static inline struct mp_sum mp_arm64_offset(uint8_t base, int64_t displacement)
{
    return (struct mp_sum){base, MP_NO_REG, .displacement = displacement};
}

/* Rn plus Rm, which is extended as bits 13 to 15 say, then shifted. */
static inline struct mp_sum mp_arm64_extended(uint32_t word, unsigned shift)
{
    return (struct mp_sum){mp_arm64_reg_or_sp(word, 5), mp_arm64_reg(word, 16),
                           (uint8_t)(1 << mp_arm64_bits(word, 14, 13)), mp_arm64_bit(word, 15),
                           INT64_C(1) << shift};
}

static inline struct mp_operand *mp_arm64_access(struct mp_insn *insn, enum mp_op op, unsigned size,
                                                 struct mp_sum sum)
{
    struct mp_operand *operand = &insn->operands[insn->operand_count++];
    *operand = (struct mp_operand){sum, op, (uint16_t)size, .tagged = true};
    return operand;
}

static inline void mp_arm64_compute(struct mp_insn *insn, uint8_t reg, struct mp_sum sum,
                                    uint64_t mask)
{
    mp_arm64_write(insn, reg);
    insn->effect = (struct mp_effect){reg, .sum = sum, .mask = mask};
}

/* One for each of the architecture's top-level groups of encodings. */
void mp_arm64_decode_immediate(uint32_t word, struct mp_insn *insn);
void mp_arm64_decode_register(uint32_t word, struct mp_insn *insn);
void mp_arm64_decode_memory(uint32_t word, struct mp_insn *insn);
void mp_arm64_decode_simd(uint32_t word, struct mp_insn *insn);
void mp_arm64_decode_sve(uint32_t word, struct mp_insn *insn);
void mp_arm64_decode_sme(uint32_t word, struct mp_insn *insn);

/* The functions of mp_arch_arm64. struct mp_arch describes them. */
bool mp_arm64_decode(struct mp_cursor bytes, uint64_t address, struct mp_insn *insn);
bool mp_arm64_condition_holds(const struct mp_insn *insn, const struct mp_regs *regs, bool *holds);
char *mp_arm64_format(struct mp_cursor bytes, uint64_t address, uint64_t *named);

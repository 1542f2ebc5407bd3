/* arm64's loads, stores and atomics, apart from those of SVE and SME. */
#include "code/arm64/decode.h"

enum indexing { OFFSET, POST_INDEX, PRE_INDEX };

static struct mp_sum base_plus(uint32_t word, int64_t displacement)
{
    return mp_arm64_offset(mp_arm64_reg_or_sp(word, 5), displacement);
}

static bool is_vector(uint32_t word)
{
    return mp_arm64_bit(word, 26);
}

static enum mp_op load_if(bool loads)
{
    return loads ? MP_OP_LOAD : MP_OP_STORE;
}

/* Gives the address, and notes what is written back to the base. */
static struct mp_sum indexed(uint32_t word, struct mp_insn *insn, enum indexing indexing,
                             int64_t offset)
{
    if (indexing != OFFSET) {
        insn->stepped_reg = mp_arm64_reg_or_sp(word, 5);
        insn->step = (int16_t)offset;
        mp_arm64_write(insn, insn->stepped_reg);
    }
    return base_plus(word, indexing == POST_INDEX ? 0 : offset);
}

/* An encoding that is newer than this decoder may access any memory, and write any register. */
static void unknown(struct mp_insn *insn)
{
    mp_arm64_access(insn, MP_OP_NONE, 0, mp_arm64_offset(MP_NO_REG, 0))->opaque = true;
    insn->writes = UINT32_MAX;
}

static void load_into(struct mp_insn *insn, uint8_t reg, bool is_signed, uint64_t mask)
{
    mp_arm64_compute(insn, reg, mp_arm64_offset(MP_NO_REG, 0), mask);
    insn->effect.loads = true;
    insn->effect.load_signed = is_signed;
}

/* The binary logarithm of the size of one register's transfer. */
static unsigned scale_of(uint32_t word)
{
    return is_vector(word) && mp_arm64_bit(word, 23) ? 4 : word >> 30;
}

/* Bits 22 and 23 mean the same in every addressing mode. */
static void transfer(uint32_t word, struct mp_insn *insn, struct mp_sum sum)
{
    enum { STORE, LOAD, SIGNED_TO_64, SIGNED_TO_32 };
    unsigned kind = mp_arm64_bits(word, 23, 22), size = 1U << scale_of(word);
    uint8_t reg = mp_arm64_reg(word, 0);
    if (is_vector(word)) {
        mp_arm64_access(insn, load_if(kind & LOAD), size, sum);
    } else if (size == 8 && kind == SIGNED_TO_64) { /* a prefetch */
        insn->padding = insn->prefetches = true;
    } else if (kind == STORE) {
        mp_arm64_access(insn, MP_OP_STORE, size, sum);
        insn->stored_reg = reg;
    } else {
        mp_arm64_access(insn, MP_OP_LOAD, size, sum);
        load_into(insn, reg, kind != LOAD, kind == SIGNED_TO_32 ? UINT32_MAX : UINT64_MAX);
    }
}

static void transfer_pair(uint32_t word, struct mp_insn *insn, bool loads, bool is_signed)
{
    insn->paired = true;
    insn->second_reg = mp_arm64_reg(word, 10);
    if (!loads) {
        insn->stored_reg = mp_arm64_reg(word, 0);
        return;
    }
    load_into(insn, mp_arm64_reg(word, 0), is_signed, UINT64_MAX);
    mp_arm64_write(insn, insn->second_reg);
}

static void decode_pair(uint32_t word, struct mp_insn *insn)
{
    static const enum indexing modes[] = {OFFSET, POST_INDEX, OFFSET, PRE_INDEX};
    unsigned kind = word >> 30;
    if (kind == 3) {
        unknown(insn);
        return;
    }
    bool loads = mp_arm64_bit(word, 22), with_tag = !is_vector(word) && kind == 1 && !loads;
    unsigned each = is_vector(word) ? 4U << kind : kind == 2 || with_tag ? 8 : 4;
    int64_t offset = mp_arm64_signed(word, 21, 15) * (with_tag ? 16 : each);
    mp_arm64_access(insn, load_if(loads), 2 * each,
                    indexed(word, insn, modes[mp_arm64_bits(word, 24, 23)], offset));
    if (!is_vector(word))
        transfer_pair(word, insn, loads, kind == 1);
}

static void decode_literal(uint32_t word, struct mp_insn *insn)
{
    enum { WORD, DOUBLEWORD, SIGNED_WORD, PREFETCH };
    unsigned kind = word >> 30;
    uint64_t address = insn->address + (uint64_t)mp_arm64_signed(word, 23, 5) * 4;
    insn->padding = kind == PREFETCH;
    if (insn->padding)
        return;
    mp_arm64_access(insn, MP_OP_LOAD, is_vector(word) || kind == DOUBLEWORD ? 4U << kind : 4,
                    mp_arm64_offset(MP_NO_REG, (int64_t)address));
    if (!is_vector(word))
        load_into(insn, mp_arm64_reg(word, 0), kind == SIGNED_WORD, UINT64_MAX);
}

static void modify(uint32_t word, struct mp_insn *insn, unsigned size, uint8_t result)
{
    mp_arm64_access(insn, MP_OP_MODIFY, size, base_plus(word, 0));
    mp_arm64_write(insn, result);
    insn->locked = true;
}

/* Exclusives, acquires and releases, and compare-and-swap. */
static void decode_synchronising(uint32_t word, struct mp_insn *insn)
{
    bool exclusive = !mp_arm64_bit(word, 23), loads = mp_arm64_bit(word, 22),
         two = mp_arm64_bit(word, 21);
    unsigned size = 1U << (word >> 30);
    uint8_t status = mp_arm64_reg(word, 16);
    if (two && !exclusive) {
        modify(word, insn, size, status);
        return;
    }
    if (two && size < 4) { /* casp, on an even register and the next */
        modify(word, insn, 8 * size, status);
        mp_arm64_write(insn, mp_arm64_reg(word | 1 << 16, 16));
        return;
    }
    mp_arm64_access(insn, load_if(loads), two ? 2 * size : size, base_plus(word, 0));
    insn->locked = insn->exclusive = exclusive;
    insn->fence = !exclusive; /* even an acquire waits, for the releases before it */
    if (two)
        transfer_pair(word, insn, loads, false);
    else if (loads)
        load_into(insn, mp_arm64_reg(word, 0), false, UINT64_MAX);
    else
        insn->stored_reg = mp_arm64_reg(word, 0);
    if (exclusive && !loads)
        mp_arm64_write(insn, status);
}

static void decode_atomic(uint32_t word, struct mp_insn *insn)
{
    enum { SWAP = 8, STORE_64, STORE_64_CHECKED_0, STORE_64_CHECKED, LOAD_ACQUIRE, LOAD_64 };
    unsigned kind = mp_arm64_bits(word, 15, 12), size = 1U << (word >> 30);
    bool whole_line = size == 8 && !mp_arm64_bits(word, 23, 22) && kind <= LOAD_64;
    if (kind <= SWAP) {
        modify(word, insn, size, mp_arm64_reg(word, 0));
    } else if (kind == LOAD_ACQUIRE) {
        mp_arm64_access(insn, MP_OP_LOAD, size, base_plus(word, 0));
        load_into(insn, mp_arm64_reg(word, 0), false, UINT64_MAX);
    } else if (whole_line) {
        mp_arm64_access(insn, load_if(kind == LOAD_64), 64, base_plus(word, 0));
        mp_arm64_write(insn, mp_arm64_reg(word, 16));
        if (kind == LOAD_64)
            insn->writes |= 0xffU << (word & 31) & ~(1U << MP_ARM64_SP);
    } else {
        unknown(insn);
    }
}

static void decode_single(uint32_t word, struct mp_insn *insn)
{
    static const enum indexing modes[] = {OFFSET, POST_INDEX, OFFSET, PRE_INDEX};
    unsigned form = mp_arm64_bits(word, 11, 10), scale = scale_of(word);
    if (mp_arm64_bit(word, 24)) {
        transfer(word, insn, base_plus(word, mp_arm64_bits(word, 21, 10) << scale));
    } else if (!mp_arm64_bit(word, 21)) {
        transfer(word, insn, indexed(word, insn, modes[form], mp_arm64_signed(word, 20, 12)));
    } else if (form == 2) {
        transfer(word, insn, mp_arm64_extended(word, mp_arm64_bit(word, 12) ? scale : 0));
    } else if (is_vector(word)) {
        unknown(insn);
    } else if (form == 0) {
        decode_atomic(word, insn);
    } else { /* ldraa and ldrab: the base has a signature, whose width the kernel chose */
        mp_arm64_access(insn, MP_OP_LOAD, 8, base_plus(word, 0))->opaque = true;
        mp_arm64_write(insn, mp_arm64_reg(word, 0));
        mp_arm64_write(insn, form == 3 ? mp_arm64_reg_or_sp(word, 5) : MP_NO_REG);
    }
}

static unsigned structure_size(uint32_t word)
{
    static const uint8_t registers[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3, 1, 2, [10] = 2};
    if (!mp_arm64_bit(word, 24))
        return registers[mp_arm64_bits(word, 15, 12)] * (mp_arm64_bit(word, 30) ? 16 : 8);
    enum { WORD_OR_MORE = 2, REPLICATING };
    unsigned lanes = 2U * mp_arm64_bit(word, 13) + mp_arm64_bit(word, 21) + 1;
    unsigned scale = mp_arm64_bits(word, 15, 14);
    return lanes << (scale == REPLICATING    ? mp_arm64_bits(word, 11, 10)
                     : scale == WORD_OR_MORE ? scale + mp_arm64_bit(word, 10)
                                             : scale);
}

/* ld1 to ld4, and st1 to st4. */
static void decode_structure(uint32_t word, struct mp_insn *insn)
{
    unsigned size = structure_size(word);
    bool steps = mp_arm64_bit(word, 23);
    uint8_t base = mp_arm64_reg_or_sp(word, 5), stride = mp_arm64_reg(word, 16);
    mp_arm64_access(insn, load_if(mp_arm64_bit(word, 22)), size,
                    steps && stride == MP_NO_REG ? indexed(word, insn, POST_INDEX, size)
                                                 : base_plus(word, 0));
    if (steps && stride != MP_NO_REG)
        mp_arm64_compute(insn, base, (struct mp_sum){base, stride, 8, .scale = 1}, UINT64_MAX);
}

/*
 * The memcpy and memset instructions, which come in groups of three. Only the first has plain
 * addresses in its registers. It leaves them in one of two forms, and the flags that say which are
 * not sampled.
 */
static void decode_block(uint32_t word, struct mp_insn *insn)
{
    bool sets = mp_arm64_bits(word, 23, 22) == 3;
    bool later = sets ? mp_arm64_bits(word, 15, 14) : mp_arm64_bits(word, 23, 22);
    uint8_t to = mp_arm64_reg(word, 0), from = mp_arm64_reg(word, 16);
    mp_arm64_access(insn, MP_OP_STORE, 0, mp_arm64_offset(to, 0))->opaque = later;
    mp_arm64_write(insn, to);
    mp_arm64_write(insn, mp_arm64_reg(word, 5));
    if (sets)
        return;
    mp_arm64_access(insn, MP_OP_LOAD, 0, mp_arm64_offset(from, 0))->opaque = later;
    mp_arm64_write(insn, from);
}

/* Memory tags are not data, but some of the instructions that set them also zero the data. */
static void decode_tag(uint32_t word, struct mp_insn *insn)
{
    static const enum indexing modes[] = {OFFSET, POST_INDEX, OFFSET, PRE_INDEX};
    unsigned form = mp_arm64_bits(word, 11, 10);
    bool odd = mp_arm64_bit(word, 22), twice = mp_arm64_bit(word, 23);
    struct mp_sum sum = indexed(word, insn, modes[form], mp_arm64_signed(word, 20, 12) * 16);
    if (form && odd)
        mp_arm64_access(insn, MP_OP_STORE, twice ? 32 : 16, sum);
    else if (odd)
        mp_arm64_write(insn, mp_arm64_reg(word, 0));
    else if (!form && !twice)
        mp_arm64_access(insn, MP_OP_STORE, 0, sum);
}

static void decode_unscaled_ordered(uint32_t word, struct mp_insn *insn)
{
    transfer(word, insn, base_plus(word, mp_arm64_signed(word, 20, 12)));
}

void mp_arm64_decode_memory(uint32_t word, struct mp_insn *insn)
{
    static const struct {
        uint32_t mask, value;
        void (*decode)(uint32_t word, struct mp_insn *insn);
    } classes[] = {
        {0x3a000000, 0x38000000, decode_single},
        {0x3a000000, 0x28000000, decode_pair},
        {0x3f000000, 0x08000000, decode_synchronising},
        {0x3b000000, 0x18000000, decode_literal},
        {0xbe000000, 0x0c000000, decode_structure},
        {0x3f200c00, 0x19000000, decode_unscaled_ordered},
        {0xfb200c00, 0x19000400, decode_block},
        {0xff200000, 0xd9200000, decode_tag},
    };
    for (size_t i = 0; i < MP_COUNT(classes); i++) {
        if ((word & classes[i].mask) != classes[i].value)
            continue;
        classes[i].decode(word, insn);
        insn->operands[0].implicit = insn->stepped_reg == MP_ARM64_SP;
        /* The architecture leaves open what a load into a base that is written back does. */
        if (insn->effect.loads &&
            (insn->effect.reg == insn->stepped_reg || insn->second_reg == insn->stepped_reg))
            insn->stepped_reg = MP_NO_REG;
        return;
    }
    unknown(insn);
}

/*
 * arm64's floating-point, SVE and SME instructions: their accesses, and the few that write a
 * general register. Samples hold neither predicates nor the vector length, so an SVE access has no
 * size, and no address if that is a number of vectors away from its base.
 */
#include "code/arm64/decode.h"

void mp_arm64_decode_simd(uint32_t word, struct mp_insn *insn)
{
    enum { FROM_SIGNED = 2, FROM_UNSIGNED, MOVE_FROM_GENERAL = 7 };
    unsigned kind = mp_arm64_bits(word, 18, 16);
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    bool takes_lane = (word & 0xbfe0ec00) == 0x0e002c00;
    if (takes_lane ||
        (converts && kind != FROM_SIGNED && kind != FROM_UNSIGNED && kind != MOVE_FROM_GENERAL))
        mp_arm64_write(insn, mp_arm64_reg(word, 0));
}

static struct mp_operand *at_offset(uint32_t word, struct mp_insn *insn, enum mp_op op,
                                    int64_t offset)
{
    return mp_arm64_access(insn, op, 0, mp_arm64_offset(mp_arm64_reg_or_sp(word, 5), offset));
}

static void at_vectors(uint32_t word, struct mp_insn *insn, enum mp_op op, unsigned vectors)
{
    at_offset(word, insn, op, 0)->opaque = vectors;
}

static void at_index(uint32_t word, struct mp_insn *insn, enum mp_op op, unsigned scale)
{
    mp_arm64_access(insn, op, 0,
                    (struct mp_sum){mp_arm64_reg_or_sp(word, 5), mp_arm64_reg(word, 16), 8,
                                    .scale = INT64_C(1) << scale});
}

static void unresolved(struct mp_insn *insn, enum mp_op op)
{
    mp_arm64_access(insn, op, 0, mp_arm64_offset(MP_NO_REG, 0))->opaque = true;
}

/*
 * The binary logarithm of an element's size in memory, from the two fields of a load's type. The
 * first field gives it directly, unless the load extends the sign.
 */
static unsigned element_scale(unsigned first, unsigned second)
{
    return second >= first ? first : 3 - first;
}

/* ldr and str of a whole vector or predicate register. */
static bool decode_spill(uint32_t word, struct mp_insn *insn, enum mp_op op)
{
    if ((word & 0x01c0a000) != 0x01800000)
        return false;
    at_vectors(word, insn, op, word & 0x003f1c00);
    return true;
}

static bool is_prefetch(uint32_t word)
{
    bool wide = mp_arm64_bit(word, 30);
    return (word & 0x01a08000) == 0x00200000 || (word & 0x0060e000) == 0x0000e000 ||
           (wide ? (word & 0x01e08000) == 0x00608000
                 : (word & 0x01c08000) == 0x01c00000 || (word & 0x0060e000) == 0x0000c000);
}

/* Gathers share their encodings with prefetches, broadcasts and ldr. */
static void decode_gather(uint32_t word, struct mp_insn *insn)
{
    bool wide = mp_arm64_bit(word, 30);
    unsigned scale = element_scale(mp_arm64_bits(word, 24, 23), mp_arm64_bits(word, 14, 13));
    if (is_prefetch(word))
        insn->padding = true;
    else if (!wide && (word & 0x00408000) == 0x00408000)
        at_offset(word, insn, MP_OP_LOAD, mp_arm64_bits(word, 21, 16) << scale)->size = 1 << scale;
    else if (wide || !decode_spill(word, insn, MP_OP_LOAD))
        unresolved(insn, MP_OP_LOAD);
}

static void decode_contiguous_load(uint32_t word, struct mp_insn *insn)
{
    unsigned scale = mp_arm64_bits(word, 24, 23), second = mp_arm64_bits(word, 22, 21);
    switch (mp_arm64_bits(word, 15, 13)) {
    case 0:
    case 6: at_index(word, insn, MP_OP_LOAD, scale); break;
    case 1: /* a block of 16 or 32 bytes, repeated */
        at_offset(word, insn, MP_OP_LOAD, mp_arm64_signed(word, 19, 16) * (16 << second))->opaque =
            mp_arm64_bit(word, 20);
        break;
    case 2:
    case 3: at_index(word, insn, MP_OP_LOAD, element_scale(scale, second)); break;
    case 5:
    case 7: at_vectors(word, insn, MP_OP_LOAD, mp_arm64_bits(word, 19, 16)); break;
    default: unresolved(insn, MP_OP_LOAD); break;
    }
}

static void decode_store(uint32_t word, struct mp_insn *insn)
{
    if (decode_spill(word, insn, MP_OP_STORE))
        return;
    switch (mp_arm64_bits(word, 15, 13)) {
    case 2:
    case 3: at_index(word, insn, MP_OP_STORE, mp_arm64_bits(word, 24, 23)); break;
    case 7: at_vectors(word, insn, MP_OP_STORE, mp_arm64_bits(word, 19, 16)); break;
    default: unresolved(insn, MP_OP_STORE); break;
    }
}

static void decode_scalar_result(uint32_t word, struct mp_insn *insn)
{
    bool counts_elements = (word & 0xff20e000) == 0x0420e000,
         counts_active = (word & 0xff38c000) == 0x25208000 || (word & 0xff38f800) == 0x25288800,
         takes_last = (word & 0xff2ee000) == 0x0520a000,
         reads_length = (word & 0xffa0f000) == 0x04a05000,
         adds_length = (word & 0xffa0f000) == 0x04205000;
    if (adds_length)
        mp_arm64_write(insn, mp_arm64_reg_or_sp(word, 0));
    else if (counts_elements || counts_active || takes_last || reads_length)
        mp_arm64_write(insn, mp_arm64_reg(word, 0));
}

void mp_arm64_decode_sve(uint32_t word, struct mp_insn *insn)
{
    switch (word >> 29) {
    case 4:
    case 6: decode_gather(word, insn); break;
    case 5: decode_contiguous_load(word, insn); break;
    case 7: decode_store(word, insn); break;
    default: decode_scalar_result(word, insn); break;
    }
}

void mp_arm64_decode_sme(uint32_t word, struct mp_insn *insn)
{
    bool tile = word >> 29 == 7, several_vectors = (word & 0xfe800000) == 0xa0000000;
    if (tile || several_vectors)
        unresolved(insn, mp_arm64_bit(word, 21) ? MP_OP_STORE : MP_OP_LOAD);
    else if ((word & 0xffff8fe0) == 0xc04c03e0) /* movt, from the lookup table */
        mp_arm64_write(insn, mp_arm64_reg(word, 0));
}

/* arm64's integer arithmetic: the register that each writes, and the value if it is a plain sum. */
#include "code/arm64/decode.h"

static unsigned width_of(uint32_t word)
{
    return word >> 31 ? 64 : 32;
}

static uint64_t ones(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* Register 31 is the zero register if the instruction sets the flags, else the stack pointer. */
static uint8_t destination(uint32_t word, bool sets_flags)
{
    return sets_flags ? mp_arm64_reg(word, 0) : mp_arm64_reg_or_sp(word, 0);
}

static struct mp_sum shifted(uint8_t base, uint8_t index, unsigned shift)
{
    return (struct mp_sum){base, index, 8, .scale = (int64_t)(UINT64_C(1) << shift)};
}

/* A rotated run of ones, repeated to fill the register. */
static uint64_t bit_pattern(uint32_t word)
{
    unsigned run = mp_arm64_bits(word, 15, 10), period = 64;
    if (!mp_arm64_bit(word, 22))
        for (period = 32; period > 2 && run & period;)
            period /= 2;
    unsigned rotation = mp_arm64_bits(word, 21, 16) % period;
    uint64_t pattern = ones(run % period + 1);
    if (rotation)
        pattern = (pattern >> rotation | pattern << (period - rotation)) & ones(period);
    for (; period < 64; period *= 2)
        pattern |= pattern << period;
    return pattern;
}

static void decode_logical(uint32_t word, struct mp_insn *insn)
{
    enum { AND, OR, XOR, AND_SETTING_FLAGS };
    unsigned kind = mp_arm64_bits(word, 30, 29);
    uint8_t to = destination(word, kind == AND_SETTING_FLAGS), from = mp_arm64_reg(word, 5);
    uint64_t pattern = bit_pattern(word) & ones(width_of(word));
    mp_arm64_write(insn, to);
    if (kind == AND || kind == AND_SETTING_FLAGS)
        mp_arm64_compute(insn, to, mp_arm64_offset(from, 0), pattern);
    else if (from == MP_NO_REG)
        mp_arm64_compute(insn, to, mp_arm64_offset(from, (int64_t)pattern), UINT64_MAX);
}

static void decode_wide_move(uint32_t word, struct mp_insn *insn)
{
    enum { INVERTED, KEEPING = 3 };
    unsigned kind = mp_arm64_bits(word, 30, 29);
    uint64_t value = (uint64_t)mp_arm64_bits(word, 20, 5) << 16 * mp_arm64_bits(word, 22, 21);
    mp_arm64_write(insn, mp_arm64_reg(word, 0));
    if (kind != KEEPING)
        mp_arm64_compute(insn, mp_arm64_reg(word, 0),
                         mp_arm64_offset(MP_NO_REG, (int64_t)(kind == INVERTED ? ~value : value)),
                         ones(width_of(word)));
}

/* Extensions and left shifts are sums. Right shifts and insertions are not. */
static void decode_bit_field(uint32_t word, struct mp_insn *insn)
{
    enum { SIGNED, INSERTING, UNSIGNED };
    unsigned kind = mp_arm64_bits(word, 30, 29), width = width_of(word);
    unsigned rotation = mp_arm64_bits(word, 21, 16), length = mp_arm64_bits(word, 15, 10) + 1;
    uint8_t to = mp_arm64_reg(word, 0);
    mp_arm64_write(insn, to);
    if (rotation >= width || (rotation && length > rotation))
        return;
    unsigned shift = (width - rotation) % width;
    struct mp_sum sum = shifted(MP_NO_REG, mp_arm64_reg(word, 5), shift);
    if (kind == UNSIGNED) {
        mp_arm64_compute(insn, to, sum, ones(length) << shift & ones(width));
    } else if (kind == SIGNED && length % 8 == 0) {
        sum.index_size = (uint8_t)(length / 8);
        sum.index_signed = true;
        mp_arm64_compute(insn, to, sum, ones(width));
    }
}

void mp_arm64_decode_immediate(uint32_t word, struct mp_insn *insn)
{
    const bool moves = mp_arm64_bits(word, 25, 23) == 5; /* movk keeps the other bits */
    insn->reads = mp_reg_bit(mp_arm64_reg(word, moves ? 0 : 5));
    switch (mp_arm64_bits(word, 25, 23)) {
    case 0:
    case 1: { /* adr and adrp */
        uint64_t distance =
            (uint64_t)mp_arm64_signed(word, 23, 5) * 4 + mp_arm64_bits(word, 30, 29);
        uint64_t value =
            word >> 31 ? (insn->address & ~ones(12)) + (distance << 12) : insn->address + distance;
        mp_arm64_compute(insn, mp_arm64_reg(word, 0), mp_arm64_offset(MP_NO_REG, (int64_t)value),
                         UINT64_MAX);
        insn->effect.relative = true;
        break;
    }
    case 2: { /* add and sub */
        int64_t amount = mp_arm64_bits(word, 21, 10) << (mp_arm64_bit(word, 22) ? 12 : 0);
        mp_arm64_compute(
            insn, destination(word, mp_arm64_bit(word, 29)),
            mp_arm64_offset(mp_arm64_reg_or_sp(word, 5), mp_arm64_bit(word, 30) ? -amount : amount),
            ones(width_of(word)));
        break;
    }
    case 3: /* arithmetic on tags, or with bit 22 a minimum or maximum */
        mp_arm64_write(insn, destination(word, mp_arm64_bit(word, 22)));
        break;
    case 4: decode_logical(word, insn); break;
    case 5: decode_wide_move(word, insn); break;
    case 6: decode_bit_field(word, insn); break;
    default: mp_arm64_write(insn, mp_arm64_reg(word, 0)); break;
    }
}

static void add_or_subtract(uint32_t word, struct mp_insn *insn, uint8_t to, struct mp_sum sum)
{
    if (mp_arm64_bit(word, 30))
        sum.scale = (int64_t) - (uint64_t)sum.scale;
    mp_arm64_compute(insn, to, sum, ones(width_of(word)));
}

void mp_arm64_decode_register(uint32_t word, struct mp_insn *insn)
{
    uint8_t to = mp_arm64_reg(word, 0);
    struct mp_sum sum =
        shifted(mp_arm64_reg(word, 5), mp_arm64_reg(word, 16), mp_arm64_bits(word, 15, 10));
    bool compares = (word & 0x1fe00000) == 0x1a400000,
         moves_flags = (word & 0x3fe00000) == 0x3a000000 && mp_arm64_bits(word, 15, 10),
         makes_tag = (word & 0xffe0fc00) == 0x9ac01000;
    const bool one_source = (word & 0x5fe00000) == 0x5ac00000,
               three_sources = (word & 0x1f000000) == 0x1b000000;
    insn->multiplies = three_sources;
    insn->reads_flags = (word & 0x1fe00000) == 0x1a800000; /* a conditional select */
    insn->reads = mp_reg_bit(sum.base) | (one_source ? 0 : mp_reg_bit(sum.index)) |
                  (three_sources ? mp_reg_bit(mp_arm64_reg(word, 10)) : 0);
    if ((word & 0x1f200000) == 0x0b200000)
        add_or_subtract(word, insn, destination(word, mp_arm64_bit(word, 29)),
                        mp_arm64_extended(word, mp_arm64_bits(word, 12, 10)));
    else if ((word & 0x1fe00000) == 0x0b000000)
        add_or_subtract(word, insn, to, sum);
    else if ((word & 0x7fe003e0) == 0x2a0003e0) /* mov, which is an orr with zero */
        mp_arm64_compute(insn, to, sum, ones(width_of(word)));
    else if (!compares && !moves_flags)
        mp_arm64_write(insn, destination(word, !makes_tag));
}

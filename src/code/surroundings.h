/* What the code that follows an instruction says about its access, without any registers. */
#pragma once

#include "code/insn.h"

/* Aligned as any word is, since arenas promise no more. */
typedef __uint128_t mp_neighbourhood __attribute__((aligned(8)));

/* Bit i of a neighbourhood stands for the byte at the access's address, plus i, less this. */
enum { MP_NEIGHBOURHOOD = 64 };

struct mp_surroundings {
    /* The bytes that it and the next instructions access through the same registers. */
    mp_neighbourhood accessed, written;
    uint16_t size; /* of its own access; 0 if unknown */
    bool modifies;
    bool checks_nil; /* it loads only to fault on a null pointer, and needs none of the bytes */
    bool spins;      /* it is in a loop that does nothing but wait for a value to change */
};

/* `code` returns the bytes from an address on. Zeros if the instruction cannot be decoded. */
struct mp_surroundings mp_surroundings_of(const struct mp_arch *arch, uint64_t address,
                                          struct mp_cursor (*code)(void *context, uint64_t address),
                                          void *context);

/* The bits of a neighbourhood for `size` bytes that start `distance` bytes after the access. */
static inline __uint128_t mp_neighbourhood_bits(int64_t distance, unsigned size)
{
    int64_t first = MP_MAX(distance + MP_NEIGHBOURHOOD, 0),
            end = MP_MIN(distance + MP_NEIGHBOURHOOD + size, 2 * MP_NEIGHBOURHOOD);
    return first < end ? ~(__uint128_t)0 >> (2 * MP_NEIGHBOURHOOD - (end - first)) << first : 0;
}

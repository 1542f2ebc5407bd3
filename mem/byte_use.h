/* The bytes that a loop needs of each element that it visits. */
#pragma once

#include "base/vec.h"

/* From `offset` bytes after the loop's main access. It may be negative. */
struct mp_piece {
    int64_t offset;
    uint64_t size;
};

typedef MP_VEC(struct mp_piece) mp_pieces;

/* Moves the pieces into one element, which starts `before` bytes before the access. */
void mp_pieces_fold(mp_pieces *pieces, uint64_t element, uint64_t before);

/*
 * The number of elements that an unrolled loop handles in a lap: the most parts into which `stride`
 * can be cut, so that the pieces start at the same places in each. A part is a multiple of `least`.
 */
uint64_t mp_unrolling(const mp_pieces *pieces, uint64_t stride, uint64_t least);

/* Sorts the pieces, joins those that touch, and gives their bytes. */
uint64_t mp_pieces_join(mp_pieces *pieces);

/*
 * The mean number of lines that joined pieces bring in for each element, where the access is at
 * `address` in one of them.
 */
double mp_lines_per_element(const mp_pieces *pieces, uint64_t address, uint64_t stride,
                            uint64_t line_size);

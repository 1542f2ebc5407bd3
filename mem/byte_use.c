#include "mem/byte_use.h"

enum { MOST_UNROLLED = 32 };

static uint64_t residue(int64_t offset, uint64_t modulus)
{
    const int64_t rest = offset % (int64_t)modulus;
    return (uint64_t)(rest < 0 ? rest + (int64_t)modulus : rest);
}

void mp_pieces_fold(mp_pieces *pieces, uint64_t element, uint64_t before)
{
    for (size_t i = 0, count = pieces->count; i < count; i++) {
        const uint64_t start = (residue(pieces->at[i].offset, element) + before) % element,
                       size = MP_MIN(pieces->at[i].size, element),
                       inside = MP_MIN(size, element - start);
        pieces->at[i] = (struct mp_piece){(int64_t)(start - before), inside};
        if (inside < size)
            mp_vec_push(pieces, {-(int64_t)before, size - inside});
    }
}

static bool starts_at(const mp_pieces *pieces, uint64_t place, uint64_t stride)
{
    mp_vec_each (piece, pieces)
        if (residue(piece->offset, stride) == place)
            return true;
    return false;
}

uint64_t mp_unrolling(const mp_pieces *pieces, uint64_t stride, uint64_t least)
{
    for (uint64_t parts = MOST_UNROLLED; parts > 1; parts--) {
        bool repeats = stride % parts == 0 && stride / parts % least == 0;
        for (size_t i = 0; i < pieces->count && repeats; i++)
            repeats = starts_at(
                pieces, residue(pieces->at[i].offset + (int64_t)(stride / parts), stride), stride);
        if (repeats)
            return parts;
    }
    return 1;
}

static int by_offset(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_piece *)left)->offset,
                      ((const struct mp_piece *)right)->offset);
}

uint64_t mp_pieces_join(mp_pieces *pieces)
{
    size_t count = 0;
    uint64_t bytes = 0;
    mp_vec_sort(pieces, by_offset);
    mp_vec_each (piece, pieces) {
        struct mp_piece *last = count ? &pieces->at[count - 1] : NULL;
        const uint64_t distance = last ? (uint64_t)(piece->offset - last->offset) : 0;
        if (last && distance <= last->size)
            last->size = MP_MAX(last->size, distance + piece->size);
        else
            pieces->at[count++] = *piece;
    }
    pieces->count = count;
    mp_vec_each (piece, pieces)
        bytes += piece->size;
    return bytes;
}

double mp_lines_per_element(const mp_pieces *pieces, uint64_t address, uint64_t stride,
                            uint64_t line_size)
{
    /* After as many elements as a line has bytes, the alignment repeats. One more primes `next`. */
    const uint64_t base = (UINT64_C(1) << 50) / line_size * line_size + address % line_size;
    uint64_t lines = 0, next = 0;
    for (uint64_t i = 0; i <= line_size; i++) {
        lines = i == 1 ? 0 : lines;
        mp_vec_each (piece, pieces) {
            const uint64_t start = base + i * stride + (uint64_t)piece->offset,
                           end = (start + piece->size + line_size - 1) / line_size;
            lines += end - MP_MIN(MP_MAX(start / line_size, next), end);
            next = MP_MAX(next, end);
        }
    }
    return (double)lines / (double)line_size;
}

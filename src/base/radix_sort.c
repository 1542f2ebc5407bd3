#include "base/radix_sort.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

void mp_radix_sort(uint64_t **entries, size_t count)
{
    uint64_t differing = 0, *from = *entries, *to = mp_resize(NULL, count, sizeof(*to));
    for (size_t i = 0; i < count; i++)
        differing |= from[i] ^ from[0];
    for (unsigned shift = 32; shift < 64; shift += DIGIT_BITS) {
        if (!(differing >> shift & (DIGITS - 1)))
            continue; /* all keys have the same digit here */
        size_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i] >> shift & (DIGITS - 1)) + 1]++;
        for (size_t digit = 0; digit < DIGITS; digit++)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & (DIGITS - 1)]++] = from[i];
        *entries = to;
        to = from;
        from = *entries;
    }
    free(to);
}

/* Follows each cycle of the permutation. An entry that names its own place is done. */
void mp_reorder(void *items, size_t size, uint64_t *entries, size_t count)
{
    char *bytes = items;
    MP_AUTOFREE void *held = mp_zalloc(1, size);
    for (size_t first = 0; first < count; first++) {
        if ((uint32_t)entries[first] == first)
            continue;
        memcpy(held, bytes + first * size, size);
        size_t to = first;
        for (size_t from; (from = (uint32_t)entries[to]) != first; to = from) {
            memcpy(bytes + to * size, bytes + from * size, size);
            entries[to] = to;
        }
        memcpy(bytes + to * size, held, size);
        entries[to] = to;
    }
}

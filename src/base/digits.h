/*
 * Formats numbers for output of millions of rows, where printf would take most of the time. Each
 * function returns the end of what it wrote, and adds no NUL.
 */
#pragma once

#include <stdint.h>

static inline char *mp_put_hex(char *to, uint64_t number)
{
    *to++ = '0';
    *to++ = 'x';
    for (int shift = (63 - __builtin_clzll(number | 1)) & ~3; shift >= 0; shift -= 4)
        *to++ = "0123456789abcdef"[number >> shift & 15];
    return to;
}

static inline char *mp_put_decimal(char *to, uint64_t number)
{
    char *end = to + 1;
    for (uint64_t rest = number / 10; rest; rest /= 10)
        end++;
    for (char *digit = end; digit > to; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}

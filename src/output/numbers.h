/* Formats counts, shares, sizes and times for people to read. */
#pragma once

#include <stdint.h>

/* It is returned by value, so `mp_count(n).text` can be an argument of printf(). */
struct mp_short_text {
    char text[32];
};

struct mp_short_text mp_count(uint64_t number);             /* 4,012 */
struct mp_short_text mp_percent(double share);              /* 71%, 0.4% */
struct mp_short_text mp_size(uint64_t bytes);               /* 192 KiB */
struct mp_short_text mp_seconds(uint64_t nanoseconds);      /* 1.9 s */
struct mp_short_text mp_bare_seconds(uint64_t nanoseconds); /* 1.904, for a column */

static inline const char *mp_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

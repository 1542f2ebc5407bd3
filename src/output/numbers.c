#include "output/numbers.h"

#include "base/digits.h"
#include "base/memory.h"

struct mp_short_text mp_count(uint64_t number)
{
    struct mp_short_text out;
    char digits[24] = "", *to = out.text;
    size_t length = (size_t)(mp_put_decimal(digits, number) - digits);
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    *to = 0;
    return out;
}

struct mp_short_text mp_percent(double share)
{
    struct mp_short_text out = {"<0.1%"};
    if (share <= 0 || share >= 0.0005)
        snprintf(out.text, sizeof(out.text), "%.*f%%", share > 0 && share < 0.0995, 100 * share);
    return out;
}

struct mp_short_text mp_size(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    struct mp_short_text out;
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < MP_COUNT(units); unit++)
        size /= 1024;
    snprintf(out.text, sizeof(out.text), "%.*f %s", unit && size < 9.95 && size != (int)size, size,
             units[unit]);
    return out;
}

struct mp_short_text mp_seconds(uint64_t nanoseconds)
{
    struct mp_short_text out;
    double seconds = (double)nanoseconds / 1e9;
    snprintf(out.text, sizeof(out.text), "%.*f s",
             seconds < 0.0095 && nanoseconds ? 3
             : seconds < 0.995               ? 2
                                             : 1,
             seconds);
    return out;
}

struct mp_short_text mp_bare_seconds(uint64_t nanoseconds)
{
    struct mp_short_text out;
    snprintf(out.text, sizeof(out.text), "%.3f", (double)nanoseconds / 1e9);
    return out;
}

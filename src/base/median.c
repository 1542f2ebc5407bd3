#include "base/median.h"

#include "base/memory.h"

static int by_value(const void *left, const void *right)
{
    return MP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void mp_sort_numbers(uint64_t *values, size_t count)
{
    if (count)
        qsort(values, count, sizeof(*values), by_value);
}

uint64_t mp_median(uint64_t *values, size_t count)
{
    mp_sort_numbers(values, count);
    return values[count / 2];
}

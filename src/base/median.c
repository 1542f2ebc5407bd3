#include "base/median.h"

#include "base/memory.h"

static int by_value(const void *left, const void *right)
{
    return MP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t mp_median(uint64_t *values, size_t count)
{
    qsort(values, count, sizeof(*values), by_value);
    return values[count / 2];
}

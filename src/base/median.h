/* The order of some numbers, and their middle. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void mp_sort_numbers(uint64_t *values, size_t count);

/* Sorts them. There must be at least one. */
uint64_t mp_median(uint64_t *values, size_t count);

/* The middle of some numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Sorts them. There must be at least one. */
uint64_t mp_median(uint64_t *values, size_t count);

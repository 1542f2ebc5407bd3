/* Prints a long list on two threads, in order. */
#pragma once

#include <stdio.h>

/*
 * Prints the items from `first` up to, but not including, `end`. Two threads may call it at once,
 * so it must not change shared state.
 */
typedef void mp_print_items(FILE *out, const void *context, size_t first, size_t end);

/*
 * Choose `stride` so that printing that many items takes a few milliseconds. A list of at most
 * `stride` items starts no thread.
 */
void mp_print_in_parallel(FILE *out, mp_print_items *print, const void *context, size_t count,
                          size_t stride);

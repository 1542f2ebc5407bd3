/* Prints a long list on two threads, in order. */
#pragma once

#include <stdio.h>

/* Prints the items from `first` up to `end`. It may run beside itself, so it must change nothing.
 */
typedef void mp_print_items(FILE *out, const void *context, size_t first, size_t end);

/* `stride` items should take some milliseconds. A list no longer than that starts no thread. */
void mp_print_in_parallel(FILE *out, mp_print_items *print, const void *context, size_t count,
                          size_t stride);

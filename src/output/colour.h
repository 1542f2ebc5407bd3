/* Colour for a terminal. The writers print plain text, and this picks out its verdicts and shares.
 */
#pragma once

#include <stdio.h>

/* A stream that writes to `out`. Closing it leaves `out` open. */
FILE *mp_colour_open(FILE *out);

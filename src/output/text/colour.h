/*
 * Colour for a terminal. The writers print plain text, and this filter highlights the verdicts and
 * shares in it.
 */
#pragma once

#include <stdio.h>

/* Returns a stream that adds colour and writes to `out`. Closing it leaves `out` open. */
FILE *mp_colour_open(FILE *out);

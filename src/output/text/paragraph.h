/* Prints prose, cleaned with mp_clean() and wrapped to the width of the page. */
#pragma once

#include "base/memory.h"

#include <stdio.h>

void mp_paragraph(FILE *out, size_t indent, const char *format, ...) MP_PRINTF(3, 4);

/* Like mp_paragraph(), when the caller has already written the first line up to the indent. */
void mp_continue_paragraph(FILE *out, size_t indent, const char *text);

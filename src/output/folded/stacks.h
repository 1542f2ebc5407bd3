/*
 * Call stacks in the folded format that flame graphs take. Each stack is one line: its frames,
 * outermost first, and then its weight.
 */
#pragma once

#include "analysis/report/stacks.h"

#include <stdio.h>

void mp_stacks_folded(FILE *out, const struct mp_stacks *stacks);

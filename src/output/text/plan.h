/* The events that a recording would open, as text. */
#pragma once

#include "record/engines/engine.h"

#include <stdio.h>

void mp_plan_text(FILE *out, const struct mp_plan *plan);

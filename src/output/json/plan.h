/* The events that a recording would open, as JSON. */
#pragma once

#include "record/engines/engine.h"

#include <stdio.h>

void mp_plan_json(FILE *out, const struct mp_plan *plan);

/* The overview as JSON. */
#pragma once

#include "analysis/report/report.h"

#include <stdio.h>

void mp_overview_json(FILE *out, const struct mp_overview *overview);

/* A struct's layout as a page without scripts. */
#pragma once

#include "analysis/layout/layout.h"

void mp_layout_html(FILE *out, const struct mp_layout *layout);

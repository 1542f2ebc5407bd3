/* One self-contained HTML page: the files under page/, with the results embedded as JSON. */
#pragma once

#include "analysis/html_model.h"

#include <stdio.h>

void mp_html_page(FILE *out, const struct mp_html_model *model);

extern const char mp_page_css[];

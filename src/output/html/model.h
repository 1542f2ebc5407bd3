/* Writes the HTML model as the JSON that the page's script draws. */
#pragma once

#include "analysis/html_model.h"

#include <stdio.h>

/*
 * The limits on the number of findings, accesses and rows, and on the length of texts, are halved
 * `halvings` times.
 */
void mp_html_model_write(FILE *out, const struct mp_html_model *model, unsigned halvings);

/* Samples as text: one line each, in columns of fixed widths. */
#pragma once

#include "output/script_writer.h"

extern const struct mp_script_writer mp_script_text;

/* Samples as JSON Lines: one object for each sample, on a line of its own. */
#pragma once

#include "output/script_writer.h"

extern const struct mp_script_writer mp_script_json;

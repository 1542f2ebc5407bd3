/* Samples as CSV: a row of titles, and then a row for each sample. */
#pragma once

#include "output/script_writer.h"

extern const struct mp_script_writer mp_script_csv;

/* Tells what truly shared data is used for, from its type and from the code that accesses it. */
#pragma once

#include "analysis/contention/names.h"

/* For the datum of the access at `index`. */
enum mp_idiom mp_find_idiom(const struct mp_named_line *line, size_t index);

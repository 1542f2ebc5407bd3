/* The header of a recording as text: the machine, the command and the events. */
#pragma once

#include "perfdata/header.h"

#include <stdio.h>

/* Every line begins with "#". */
void mp_header_text(FILE *out, const struct mp_header *header);

/* Messages to the user. */
#pragma once

#include "base/memory.h"

/* Prints a line on standard error. Names in it are made safe for a terminal. */
void mp_tell(const char *format, ...) MP_PRINTF(1, 2);

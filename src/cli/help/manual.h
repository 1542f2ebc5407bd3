/* The man pages, made from the tables of commands, options and sort keys. */
#pragma once

#include "cli/help/help.h"

void mp_print_manual(FILE *out, const struct mp_command *command); /* NULL for memprof(1) */

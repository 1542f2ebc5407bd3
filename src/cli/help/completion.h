/* Completion for bash and zsh, made from the tables of commands, options and their values. */
#pragma once

#include "cli/help/help.h"

void mp_print_bash_completion(FILE *out);
void mp_print_zsh_completion(FILE *out);

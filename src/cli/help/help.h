/* The help, made from the tables of commands and options. */
#pragma once

#include "cli/commands/table.h"

struct mp_listed_option {
    struct mp_option option;
    const struct mp_option *table;
};

typedef MP_VEC(struct mp_listed_option) mp_option_list;

/* Lists the options as the parser sees them: the first with a name or a letter keeps it. */
void mp_list_options(const struct mp_command *command, mp_option_list *list);
void mp_print_overview(FILE *out);
void mp_print_help(FILE *out, const struct mp_command *command);

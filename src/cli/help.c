/* A command's help, made from its tables. */
#include "cli/cli.h"

enum { HELP_COLUMN = 28 };

static void print_options(FILE *out, const struct mp_option *table)
{
    for (const struct mp_option *option = table; option->name; option++) {
        if (!option->help)
            continue;
        int used =
            option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
        used += fprintf(out, "--%s %s", option->name, option->value ? option->value : "");
        fprintf(out, "%*s%s\n", MP_MAX(HELP_COLUMN - used, 1), "", option->help);
    }
}

void mp_print_help(FILE *out, const struct mp_command *command)
{
    fprintf(out, "memprof %s: %s\n\nUsage: memprof %s %s\n\n", command->name, command->summary,
            command->name, command->usage);
    for (const struct mp_option *const *table = command->options; *table; table++)
        print_options(out, *table);
    if (command == &mp_command_record)
        print_options(out, mp_record_options);
    else if (command->records)
        fputs("\nGiven a command, it records first, and takes the options of memprof record.\n",
              out);
    fprintf(out, "\nExamples:\n%s", command->examples);
}

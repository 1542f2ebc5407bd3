#include "cli/help/help.h"

enum { HELP_COLUMN = 30 };

/* A command may give a filter a letter of its own, in a row without help. */
static void list_table(const struct mp_command *command, const struct mp_option *table,
                       mp_option_list *list)
{
    for (const struct mp_option *option = table; option->name; option++) {
        struct mp_listed_option listed = {*option, table};
        bool taken = false;
        char own_letter = 0;
        mp_vec_each (earlier, list) {
            bool same = strcmp(earlier->option.name, option->name) == 0;
            if (same && !earlier->option.help && table == mp_filter_options)
                own_letter = earlier->option.letter;
            else
                taken |= same;
            if (earlier->option.letter == option->letter)
                listed.option.letter = 0;
        }
        if (own_letter)
            listed.option.letter = own_letter;
        if (option->field == MP_FIELD(format) && option->help)
            listed.option.help = command->formats;
        if (!taken)
            mp_vec_push(list, listed);
    }
}

void mp_list_options(const struct mp_command *command, mp_option_list *list)
{
    for (const struct mp_option *const *table = command->options; *table; table++)
        list_table(command, *table, list);
    if (command->records)
        list_table(command, mp_record_options, list);
}

void mp_print_help(FILE *out, const struct mp_command *command)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOVEC mp_option_list list = {0};
    const char *filters = "";
    mp_list_options(command, &list);
    fprintf(out, "memprof %s: %s\n\nUsage: memprof %s %s\n\n", command->name, command->summary,
            command->name, command->usage);
    mp_vec_each (listed, &list) {
        const struct mp_option *option = &listed->option;
        if (!option->help || (listed->table == mp_record_options && command != &mp_command_record))
            continue;
        if (listed->table == mp_filter_options) {
            filters = mp_arena_format(&arena, "%s --%s", filters, option->name);
            continue;
        }
        int used =
            option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
        used += fprintf(out, "--%s%s%s", option->name, mp_value_gap(option),
                        option->value ? option->value : "");
        fprintf(out, "%*s%s\n", MP_MAX(HELP_COLUMN - used, 1), "", option->help);
    }
    if (*filters)
        fprintf(out, "\nFilters (man memprof-%s):%s\n", command->name, filters);
    if (command->records && command != &mp_command_record)
        fputs("Given a command, it records first, and takes the options of memprof record.\n", out);
    fprintf(out, "\nExamples:\n%s", command->examples);
}

void mp_print_overview(FILE *out)
{
    fputs("memprof finds false sharing and slow memory accesses, with or without a PMU.\n\n"
          "Usage: memprof COMMAND [OPTIONS]\n\n",
          out);
    for (const struct mp_command *const *command = mp_commands; *command; command++)
        fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nStart with: memprof c2c -- ./your-program\nmemprof COMMAND --help tells more.\n", out);
}

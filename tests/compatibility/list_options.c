/*
 * Prints a release's own tables, so it is compiled against that release's headers. Between tabs:
 *
 *     command  NAME  FORMATS
 *     option   NAME  LETTER  VALUE  CHOICES      for each option of that command, hidden ones too
 */
#include "cli/cli.h"

/* The archive leaves out main.c, which defines this. */
void mp_tell(const char *format, ...)
{
    (void)format;
}

static void print_table(const struct mp_option *table)
{
    for (const struct mp_option *option = table; option->name; option++)
        printf("option\t%s\t%.1s\t%s\t%s\n", option->name, &option->letter,
               option->value ? option->value : "", option->choices ? option->choices : "");
}

int main(void)
{
    for (const struct mp_command *const *command = mp_commands; *command; command++) {
        printf("command\t%s\t%s\n", (*command)->name,
               (*command)->formats ? (*command)->formats : "");
        for (const struct mp_option *const *table = (*command)->options; *table; table++)
            print_table(*table);
        if ((*command)->records)
            print_table(mp_record_options);
    }
}

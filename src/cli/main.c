#include "base/version.h"
#include "cli/cli.h"
#include "output/text.h"

#include <stdarg.h>
#include <strings.h>
#include <unistd.h>

static const struct mp_command *const commands[] = {
    &mp_command_record, &mp_command_c2c,    &mp_command_report,   &mp_command_annotate,
    &mp_command_numa,   &mp_command_script, &mp_command_topology, &mp_command_doctor};

void mp_tell(const char *format, ...)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    fprintf(stderr, "memprof: %s\n", mp_clean(&arena, text));
}

static void print_overview(FILE *out)
{
    fputs("memprof finds false sharing and slow memory accesses, with or without a PMU.\n\n"
          "Usage: memprof COMMAND [OPTIONS]\n\n",
          out);
    for (size_t i = 0; i < MP_COUNT(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nStart with: memprof c2c -- ./your-program\nmemprof COMMAND --help tells more.\n", out);
}

static const struct mp_command *find_command(const char *name)
{
    for (size_t i = 0; name && i < MP_COUNT(commands); i++)
        if (strcasecmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static bool is(const char *word, const char *name)
{
    return word && strcasecmp(word, name) == 0;
}

static struct mp_error *run(char **argv, struct mp_arguments *arguments)
{
    if (is(argv[0], "--version") || is(argv[0], "version") || is(argv[0], "-V")) {
        puts("memprof " MP_VERSION);
        return NULL;
    }
    if (is(argv[0], "--help") || is(argv[0], "help") || is(argv[0], "-h")) {
        if (find_command(argv[1]))
            mp_print_help(stdout, find_command(argv[1]));
        else
            print_overview(stdout);
        return NULL;
    }
    MP_TRY(mp_translate_perf_style(arguments, &argv));
    const struct mp_command *command = find_command(argv[0]);
    if (!command)
        return mp_error(MP_ERROR_USAGE,
                        "there is no command '%s'. See memprof --help, or profile a program: "
                        "memprof c2c -- PROGRAM",
                        argv[0]);
    char **words;
    MP_TRY(mp_parse_arguments(command, argv, arguments, &words));
    if (!arguments->help)
        return command->run(arguments, words);
    mp_print_help(stdout, command);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return MP_EXIT_USAGE;
    }
    MP_AUTO(mp_arguments_deinit)
    struct mp_arguments arguments = {.record = {.invocation = argv, .tell = mp_tell}};
    if (getenv("HOME") && access(getenv("HOME"), X_OK) == 0)
        arguments.search.cache = mp_arena_format(&arguments.arena, "%s/.debug", getenv("HOME"));
    MP_AUTOFREE struct mp_error *error = run(argv + 1, &arguments);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error = mp_error(MP_ERROR_SYSTEM, "cannot write to standard output: %m.");
    if (!error)
        return arguments.status;
    mp_tell("%s", error->message);
    return error->code == MP_ERROR_USAGE ? MP_EXIT_USAGE : MP_EXIT_FAILED;
}

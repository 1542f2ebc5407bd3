/* The program's entry: finds the command, parses its options, runs it and reports any error. */
#include "base/bus_errors.h"
#include "base/file.h"
#include "base/version.h"
#include "cli/commands/table.h"
#include "cli/help/completion.h"
#include "cli/help/manual.h"
#include "cli/options/parse.h"
#include "cli/options/values.h"
#include "cli/perf_style.h"
#include "cli/tell.h"
#include "output/formats.h"

#include <signal.h>
#include <strings.h>
#include <unistd.h>

static bool is(const char *word, const char *name)
{
    return word && strcasecmp(word, name) == 0;
}

static void help(char **words)
{
    if (is(*words, "--man"))
        mp_print_manual(stdout, mp_command_find(words[1]));
    else if (is(*words, "--bash"))
        mp_print_bash_completion(stdout);
    else if (is(*words, "--zsh"))
        mp_print_zsh_completion(stdout);
    else if (mp_command_find(*words))
        mp_print_help(stdout, mp_command_find(*words));
    else
        mp_print_overview(stdout);
}

static struct mp_error *check_format(const struct mp_command *command, const char *name)
{
    const struct mp_format *format = name ? mp_format_find(mp_trim((char *)name)) : mp_formats;
    return format && strstr(command->formats, format->name)
               ? NULL
               : mp_error(MP_ERROR_USAGE, "memprof %s has no format '%s'. Choose %s.",
                          command->name, name, command->formats);
}

static struct mp_error *run(char **argv, struct mp_arguments *arguments)
{
    if (is(argv[0], "--version") || is(argv[0], "version") || is(argv[0], "-V")) {
        puts("memprof " MP_VERSION);
        return NULL;
    }
    if (is(argv[0], "--help") || is(argv[0], "help") || is(argv[0], "-h")) {
        help(argv + 1);
        return NULL;
    }
    MP_TRY(mp_translate_perf_style(arguments, &argv));
    const struct mp_command *command = mp_command_find(argv[0]);
    if (!command)
        return mp_error(MP_ERROR_USAGE,
                        "there is no command '%s'. See memprof --help, or profile a program: "
                        "memprof c2c -- PROGRAM",
                        argv[0]);
    char **words;
    MP_TRY(mp_parse_arguments(command, argv, arguments, &words));
    MP_TRY(check_format(command, arguments->format));
    if (!arguments->help)
        return command->run(arguments, words);
    mp_print_help(stdout, command);
    return NULL;
}

static void do_nothing(int number)
{
    (void)number;
}

/*
 * Makes a write beyond ulimit -f fail, and not end the process. A recorded command would inherit
 * SIG_IGN, but it does not inherit a handler.
 */
static void survive_file_size_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv)
{
    survive_file_size_limit();
    if (argc < 2) {
        mp_print_overview(stderr);
        return MP_EXIT_USAGE;
    }
    MP_AUTO(mp_arguments_deinit)
    struct mp_arguments arguments = {.record = {.invocation = argv, .tell = mp_tell}};
    const char *home = getenv("HOME");
    if (home && access(home, X_OK) == 0)
        arguments.search.cache = mp_arena_format(&arguments.arena, "%s/.debug", home);
    mp_bus_errors_start(MP_ALL_THREADS);
    MP_AUTOFREE struct mp_error *error = run(argv + 1, &arguments);
    mp_bus_errors_stop();
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error = mp_error(MP_ERROR_SYSTEM, "cannot write to standard output: %m. %s",
                         mp_write_remedy("Send it elsewhere."));
    if (!error)
        return arguments.status;
    mp_tell("%s", error->message);
    return error->code == MP_ERROR_USAGE ? MP_EXIT_USAGE : MP_EXIT_FAILED;
}

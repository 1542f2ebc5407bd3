#include "cli/help/manual.h"

#include "base/version.h"
#include "cli/commands/table.h"

/* Writes one line of text, escaped so that roff cannot take it for a request. */
static void put_line(FILE *out, const char *text)
{
    fputs("\\&", out);
    for (; *text && *text != '\n'; text++) {
        if (*text == '-' || *text == '\\' || *text == '~')
            fputs(*text == '-' ? "\\-" : *text == '~' ? "\\(ti" : "\\e", out);
        else
            fputc(*text, out);
    }
    fputc('\n', out);
}

static void put_entry(FILE *out, const char *term, const char *meaning)
{
    fputs(".TP\n\\fB", out);
    put_line(out, term);
    fputs("\\fR", out);
    put_line(out, meaning);
}

static void put_head(FILE *out, const char *name, const char *summary, const char *synopsis)
{
    fprintf(out,
            ".TH %s 1 \"\" \"memprof " MP_VERSION
            "\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n",
            name, name, summary);
    put_line(out, synopsis);
}

static void put_options(FILE *out, const struct mp_command *command, struct mp_arena *arena)
{
    MP_AUTOVEC mp_option_list list = {0};
    const char *section = "";
    bool sorts = false;
    mp_list_options(command, &list);
    mp_vec_each (listed, &list) {
        const struct mp_option *option = &listed->option;
        const char *own = listed->table == mp_filter_options ? "FILTERS"
                          : listed->table == mp_record_options && command != &mp_command_record
                              ? "OPTIONS FOR RECORDING FIRST"
                              : "OPTIONS";
        if (!option->help)
            continue;
        if (strcmp(own, section) != 0)
            fprintf(out, ".SH %s\n", section = own);
        put_entry(out,
                  mp_arena_format(arena, "%s--%s%s%s",
                                  option->letter ? (char[]){'-', option->letter, ',', ' ', 0} : "",
                                  option->name, mp_value_gap(option),
                                  option->value ? option->value : ""),
                  option->help);
        sorts |= option->field == MP_FIELD(sort);
    }
    if (sorts)
        fputs(".SH SORT KEYS\n", out);
    for (size_t i = 0; sorts && i < mp_key_count; i++)
        put_entry(out, mp_keys[i].name, mp_keys[i].meaning);
}

static void put_main_page(FILE *out, struct mp_arena *arena)
{
    put_head(out, "memprof", "find false sharing and slow memory accesses, with or without a PMU",
             "memprof COMMAND [OPTIONS]");
    fputs(".SH DESCRIPTION\n"
          "memprof samples the loads and stores of a program, "
          "and says which data is contended or slow to reach, what that costs, and what to change. "
          "Values with a \\(ti are inferred, not measured. "
          "Start with:\n.IP\n",
          out);
    put_line(out, "memprof c2c -- ./your-program");
    fputs(".SH COMMANDS\n", out);
    for (const struct mp_command *const *command = mp_commands; *command; command++)
        put_entry(out, mp_arena_format(arena, "memprof-%s(1)", (*command)->name),
                  (*command)->summary);
    fputs(".SH EXIT STATUS\n0 done, 1 failed, 2 wrong usage, 3 a gate tripped. memprof record "
          "exits as its command did.\n.SH ENVIRONMENT\n",
          out);
    put_entry(out, "MEMPROF_PAGER, PAGER",
              "the pager on a terminal, in place of less; empty for none");
    put_entry(out, "MEMPROF_CACHE_SIZE", "the most that memprof keeps in ~/.debug: 2G by default");
    put_entry(out, "NO_COLOR", "no colour");
    put_entry(out, "DEBUGINFOD_URLS", "where to fetch missing debug information");
    put_entry(out, "TMPDIR", "where piped and compressed recordings are unpacked");
    fputs(".SH FILES\n", out);
    put_entry(out, "memprof.data", "the recording, unless another is named");
    put_entry(out, "~/.debug", "copies of the recorded binaries, by build-id");
}

void mp_print_manual(FILE *out, const struct mp_command *command)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    if (!command) {
        put_main_page(out, &arena);
        return;
    }
    put_head(out, mp_arena_format(&arena, "memprof-%s", command->name), command->summary,
             mp_arena_format(&arena, "memprof %s %s", command->name, command->usage));
    put_options(out, command, &arena);
    fputs(".SH EXAMPLES\n.nf\n", out);
    for (const char *line = command->examples; *line; line = strchr(line, '\n') + 1)
        put_line(out, line + strspn(line, " "));
    fputs(".fi\n.SH SEE ALSO\n.BR memprof (1)\n", out);
}

#include "cli/help/completion.h"

#include "cli/options/record.h"
#include "output/formats.h"
#include "record/engines/engine.h"

/* The values that an option takes, each after a space; empty if they are no fixed set. */
static const char *choices_of(struct mp_arena *arena, const struct mp_command *command,
                              const struct mp_option *option)
{
    const char *list = "";
    if (option->choices)
        return mp_arena_format(arena, " %s", option->choices);
    for (size_t i = 0; option->field == MP_FIELD(sort) && i < mp_key_count; i++)
        list = mp_arena_format(arena, "%s %s", list, mp_keys[i].name);
    for (size_t i = 0; option->parse == mp_parse_engine && mp_engines[i]; i++)
        list = mp_arena_format(arena, "%s %s", list, mp_engines[i]->name);
    for (size_t i = 0; option->field == MP_FIELD(format) && mp_formats[i].name; i++)
        if (strstr(command->formats, mp_formats[i].name))
            list = mp_arena_format(arena, "%s %s", list, mp_formats[i].name);
    return list;
}

static void put_bash_command(FILE *out, const struct mp_command *command)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOVEC mp_option_list list = {0};
    mp_list_options(command, &list);
    mp_vec_each (listed, &list) {
        const struct mp_option *option = &listed->option;
        const char *choices = choices_of(&arena, command, option);
        if (*choices && option->letter)
            fprintf(out, "    '%s -%c') words='%s' ;;\n", command->name, option->letter,
                    choices + 1);
        if (*choices)
            fprintf(out, "    '%s --%s') words='%s' ;;\n", command->name, option->name,
                    choices + 1);
    }
    fprintf(out, "    '%s '*) [[ $current == -* ]] && words='--help", command->name);
    mp_vec_each (listed, &list)
        if (listed->option.help)
            fprintf(out, " --%s", listed->option.name);
    fputs("' ;;\n", out);
}

void mp_print_bash_completion(FILE *out)
{
    fputs("_memprof() {\n"
          "    local current=${COMP_WORDS[COMP_CWORD]#=} previous=${COMP_WORDS[COMP_CWORD - 1]} "
          "words=\n"
          "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ]] && return\n"
          "    ((COMP_CWORD == 1)) && words='",
          out);
    for (const struct mp_command *const *command = mp_commands; *command; command++)
        fprintf(out, "%s ", (*command)->name);
    fputs("help'\n    ((COMP_CWORD > 1)) && case \"${COMP_WORDS[1]} $previous\" in\n", out);
    for (const struct mp_command *const *command = mp_commands; *command; command++)
        put_bash_command(out, *command);
    fputs("    esac\n"
          "    local last=${current##*,}\n"
          "    mapfile -t COMPREPLY < <(compgen -P \"${current%\"$last\"}\" -W \"$words\" -- "
          "\"$last\")\n"
          "}\ncomplete -o default -o bashdefault -F _memprof memprof\n",
          out);
}

/* Escapes a text for use within single quotes and within the brackets of _arguments. */
static void put_zsh_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("[]:\\", *text))
            fputc('\\', out);
        fputs(*text == '\'' ? "'\\''" : (char[]){*text, 0}, out);
    }
}

static void put_zsh_command(FILE *out, const struct mp_command *command)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOVEC mp_option_list list = {0};
    mp_list_options(command, &list);
    fprintf(out, "%s)\n    _arguments -s -S '--help[show the options]'", command->name);
    mp_vec_each (listed, &list) {
        const struct mp_option *option = &listed->option;
        const char *choices = choices_of(&arena, command, option);
        if (!option->help)
            continue;
        fputs(" \\\n        ", out);
        if (option->letter)
            fprintf(out, "{-%c%s,", option->letter,
                    mp_is_optional(option) ? "-"
                    : option->value        ? "+"
                                           : "");
        fprintf(out, "--%s%s%s'[", option->name,
                mp_is_optional(option) ? "=-"
                : option->value        ? "="
                                       : "",
                option->letter ? "}" : "");
        put_zsh_text(out, option->help);
        fputc(']', out);
        if (option->value)
            fprintf(out, "%s:%s:%s%s", mp_is_optional(option) ? ":" : "", option->value,
                    *choices                             ? "_values -s , value"
                    : strcmp(option->value, "FILE") == 0 ? "_files"
                    : strcmp(option->value, "DIR") == 0  ? "_directories"
                                                         : " ",
                    choices);
        fputc('\'', out);
    }
    fprintf(out, " \\\n        '%s' ;;\n",
            command->records ? "*::command:_normal" : "*:file:_files");
}

void mp_print_zsh_completion(FILE *out)
{
    fputs("#compdef memprof\nif ((CURRENT == 2)); then\n    local -a memprof_commands=(\n", out);
    for (const struct mp_command *const *command = mp_commands; *command; command++) {
        fprintf(out, "        '%s:", (*command)->name);
        put_zsh_text(out, (*command)->summary);
        fputs("'\n", out);
    }
    fputs("    )\n    _describe command memprof_commands\n    return\nfi\n"
          "local dashes=${words[(i)--]}\n"
          "if ((dashes < CURRENT)); then\n"
          "    shift $dashes words\n    ((CURRENT -= dashes))\n    _normal\n    return\nfi\n"
          "shift words\n((CURRENT--))\ncase $words[1] in\n",
          out);
    for (const struct mp_command *const *command = mp_commands; *command; command++)
        put_zsh_command(out, *command);
    fputs("esac\n", out);
}

/* Parsing options, and the kinds of value that they take. */
#include "base/clock.h"
#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <strings.h>

enum { FIRST_LONG_CODE = 256 };

static void *field_of(struct mp_arguments *arguments, const struct mp_option *option)
{
    return (char *)arguments + option->field;
}

char *mp_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

struct mp_error *mp_parse_flag(struct mp_arguments *arguments, const struct mp_option *option,
                               char *text)
{
    (void)text;
    *(bool *)field_of(arguments, option) = true;
    return NULL;
}

struct mp_error *mp_parse_text(struct mp_arguments *arguments, const struct mp_option *option,
                               char *text)
{
    *(const char **)field_of(arguments, option) = text;
    return *text ? NULL
                 : mp_error(MP_ERROR_USAGE, "--%s needs a %s, and got an empty one.", option->name,
                            option->value);
}

static bool read_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno && *number >= least && *number <= most;
}

struct mp_error *mp_parse_number(struct mp_arguments *arguments, const struct mp_option *option,
                                 char *text)
{
    if (read_number(mp_trim(text), option->least, option->most, field_of(arguments, option)))
        return NULL;
    return mp_error(MP_ERROR_USAGE,
                    "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'.",
                    option->name, option->least, option->most, text);
}

struct mp_error *mp_parse_share(struct mp_arguments *arguments, const struct mp_option *option,
                                char *text)
{
    char *unit;
    double percent = strtod(text, &unit);
    bool is_number = unit != text;
    unit = mp_trim(unit);
    if (!is_number || !(percent >= 0 && percent <= 100) || (*unit && strcmp(unit, "%") != 0))
        return mp_error(MP_ERROR_USAGE,
                        "--%s takes a percentage from 0 to 100, such as 5%%, not '%s'.",
                        option->name, text);
    *(double *)field_of(arguments, option) = percent / 100;
    return NULL;
}

/* `least` is the unit of a bare number, in nanoseconds. */
struct mp_error *mp_parse_seconds(struct mp_arguments *arguments, const struct mp_option *option,
                                  char *text)
{
    const struct {
        const char *name;
        uint64_t length;
    } units[] = {{"", option->least},     {"us", MP_US},          {"ms", MP_MS},
                 {"s", MP_SECOND},        {"sec", MP_SECOND},     {"m", 60 * MP_SECOND},
                 {"min", 60 * MP_SECOND}, {"h", 3600 * MP_SECOND}};
    char *unit;
    double number = strtod(text, &unit);
    bool is_number = unit != text;
    unit = mp_trim(unit);
    for (size_t i = 0; i < MP_COUNT(units) && is_number; i++) {
        double time = number * (double)units[i].length;
        if (strcasecmp(unit, units[i].name) == 0 && time >= (double)option->most && time < 1e18) {
            *(uint64_t *)field_of(arguments, option) = (uint64_t)time;
            return NULL;
        }
    }
    return mp_error(MP_ERROR_USAGE, "--%s takes a length of time, such as 2.5s or 500ms, not '%s'.",
                    option->name, text);
}

struct mp_error *mp_parse_list(struct mp_arguments *arguments, const struct mp_option *option,
                               char *text)
{
    mp_texts *list = field_of(arguments, option);
    size_t before = list->count;
    for (char *word; (word = strsep(&text, ", \t\r\n"));)
        if (*word)
            mp_vec_push(list, word);
    return list->count > before ? NULL
                                : mp_error(MP_ERROR_USAGE, "--%s needs %s, separated by commas.",
                                           option->name, option->value);
}

struct mp_error *mp_parse_ids(struct mp_arguments *arguments, const struct mp_option *option,
                              char *text)
{
    mp_ids *ids = field_of(arguments, option);
    size_t before = ids->count;
    for (char *word; (word = strsep(&text, ", \t\r\n"));) {
        uint64_t id;
        if (*word && !read_number(word, 1, INT32_MAX, &id))
            return mp_error(
                MP_ERROR_USAGE,
                "--%s takes numbers separated by commas, not '%s'. pidof finds them by name.",
                option->name, word);
        if (*word)
            mp_vec_push(ids, (uint32_t)id);
    }
    return ids->count > before
               ? NULL
               : mp_error(MP_ERROR_USAGE,
                          "--%s needs a number, and got none. Is the process running?",
                          option->name);
}

struct parser {
    MP_VEC(struct option) longs;
    MP_VEC(const struct mp_option *) options;
    mp_bytes letters;
    size_t first_record_option;
};

static void parser_deinit(struct parser *parser)
{
    mp_vec_deinit(&parser->longs);
    mp_vec_deinit(&parser->options);
    mp_vec_deinit(&parser->letters);
}

/* Where two tables have the same name or letter, the earlier one keeps it. */
static void add_options(struct parser *parser, const struct mp_option *table)
{
    for (const struct mp_option *option = table; option->name; option++) {
        bool taken = false;
        mp_vec_each (earlier, &parser->longs)
            taken |= strcmp(earlier->name, option->name) == 0;
        if (!taken)
            mp_vec_push(&parser->longs, {option->name,
                                         mp_is_optional(option) ? optional_argument
                                         : option->value        ? required_argument
                                                                : no_argument,
                                         NULL, FIRST_LONG_CODE + (int)parser->options.count});
        mp_vec_push(&parser->options, option);
        if (option->letter)
            mp_put(&parser->letters, (char[]){option->letter, ':', ':'},
                   mp_is_optional(option) ? 3
                   : option->value        ? 2
                                          : 1);
    }
}

static size_t index_of(const struct parser *parser, int code)
{
    size_t index = 0;
    while (code < FIRST_LONG_CODE && parser->options.at[index]->letter != code)
        index++;
    return code < FIRST_LONG_CODE ? index : (size_t)(code - FIRST_LONG_CODE);
}

static struct mp_error *misuse(const struct mp_command *command, int code, const char *word)
{
    const char letter[] = {'-', (char)optopt, '\0'};
    const char *problem = code == ':'                 ? "needs a value"
                          : optopt >= FIRST_LONG_CODE ? "takes no value"
                                                      : "is unknown or ambiguous";
    return mp_error(MP_ERROR_USAGE, "the option %s %s. See memprof %s --help.",
                    optopt && optopt < FIRST_LONG_CODE ? letter : word, problem, command->name);
}

struct mp_error *mp_parse_arguments(const struct mp_command *command, char **argv,
                                    struct mp_arguments *arguments, char ***words)
{
    static const struct mp_option help[] = {
        {"help", 'h', NULL, NULL, mp_parse_flag, MP_FIELD(help)}, {NULL}};
    MP_AUTO(parser_deinit) struct parser parser = {0};
    /* A command to record keeps its own options. */
    mp_put(&parser.letters, command->records ? "+:" : ":", command->records ? 2 : 1);
    add_options(&parser, help);
    for (const struct mp_option *const *table = command->options; *table; table++)
        add_options(&parser, *table);
    parser.first_record_option = parser.options.count;
    if (command->records)
        add_options(&parser, mp_record_options);
    mp_vec_push(&parser.longs, {0});
    mp_put_zeros(&parser.letters, 1);

    int argc = 0;
    while (argv[argc])
        argc++;
    for (int code; (code = getopt_long(argc, argv, (const char *)parser.letters.at, parser.longs.at,
                                       NULL)) != -1;) {
        if (code == '?' || code == ':')
            return misuse(command, code, argv[optind - 1]);
        size_t index = index_of(&parser, code);
        const struct mp_option *option = parser.options.at[index];
        if (index >= parser.first_record_option && option->field != MP_FIELD(ignored) &&
            option->letter != 'p')
            arguments->record_option = option->name;
        if (!optarg && mp_is_optional(option) && *mp_value_gap(option) && optind < argc &&
            argv[optind][0] != '-')
            optarg = argv[optind++];
        MP_TRY(option->parse(arguments, option,
                             optarg ? mp_arena_text(&arguments->arena, optarg, strlen(optarg))
                                    : NULL));
    }
    *words = argv + optind;
    return NULL;
}

void mp_arguments_deinit(struct mp_arguments *arguments)
{
    mp_vec_deinit(&arguments->record.pids);
    mp_vec_deinit(&arguments->record.tids);
    mp_vec_deinit(&arguments->sort);
    mp_vec_deinit(&arguments->fields);
    mp_filter_deinit(&arguments->filter);
    mp_gate_deinit(&arguments->gate);
    mp_arena_deinit(&arguments->arena);
}

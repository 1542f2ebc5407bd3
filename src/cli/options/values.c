#include "cli/options/values.h"

#include "base/clock.h"
#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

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

/* `least` is the unit of a bare number and `most` the shortest time allowed, in nanoseconds. */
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

struct mp_error *mp_parse_fields(struct mp_arguments *arguments, const struct mp_option *option,
                                 char *text)
{
    const char *first = mp_trim(text);
    if (*first >= '0' && *first <= '9')
        return mp_error(MP_ERROR_USAGE,
                        "-F chooses the fields here. For the sampling rate, use --freq %s.", first);
    return mp_parse_list(arguments, option, text);
}

bool mp_is_graph_mode(const char *word)
{
    static const char *const modes[] = {
        "none",    "graph",   "flat",    "fractal", "folded", "caller", "callee", "function",
        "address", "srcline", "percent", "period",  "count",  "fp",     "dwarf",  "lbr"};
    size_t length = strcspn(word, ",");
    for (size_t i = 0; i < MP_COUNT(modes); i++)
        if (strlen(modes[i]) == length && mp_starts_with(word, modes[i]))
            return true;
    return length && strspn(word, "0123456789.") == length && isdigit((unsigned char)*word);
}

/* Accepts any of perf's modes. All but "none" list the chains in the same way. */
struct mp_error *mp_parse_call_graph(struct mp_arguments *arguments, const struct mp_option *option,
                                     char *text)
{
    *(bool *)((char *)arguments + option->field) = !mp_starts_with(text, "none");
    return mp_is_graph_mode(text)
               ? NULL
               : mp_error(MP_ERROR_USAGE,
                          "--%s takes one of perf's modes, such as graph or none, "
                          "not '%s'. -g needs no value.",
                          option->name, text);
}

struct mp_error *mp_parse_pages(const struct mp_option *option, char *text, uint64_t *result)
{
    static const char units[] = "bkmg";
    char *unit;
    uint64_t page = (uint64_t)getpagesize(), number = strtoull(mp_trim(text), &unit, 10), pages = 1;
    const char *scale =
        *mp_trim(unit) ? strchr(units, tolower((unsigned char)*mp_trim(unit))) : NULL;
    const char *rest = mp_trim(unit) + (scale != NULL);
    if (scale && number < UINT32_MAX)
        number = ((number << 10 * (scale - units)) + page - 1) / page;
    if (!number || number > (UINT64_C(1) << 30) / page ||
        (*rest && (!scale || (strcasecmp(rest, "b") != 0 && strcasecmp(rest, "ib") != 0))))
        return mp_error(MP_ERROR_USAGE,
                        "--%s takes a number of pages, or a size up to 1G such as 8M, not '%s'.",
                        option->name, text);
    while (pages < number)
        pages *= 2;
    *result = pages;
    return NULL;
}

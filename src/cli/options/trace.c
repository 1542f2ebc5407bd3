/* The options for decoding a hardware trace, in perf's spelling. */
#include "base/clock.h"
#include "cli/options/values.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#define BIT(what) (1U << MP_DECODED_##what)

static struct mp_error *parse_period(struct mp_itrace *itrace, char **text)
{
    static const struct {
        const char *name;
        enum mp_period_unit unit;
        uint64_t scale;
    } units[] = {{"ms", MP_PERIOD_NS, MP_MS},      {"us", MP_PERIOD_NS, MP_US},
                 {"ns", MP_PERIOD_NS, 1},          {"t", MP_PERIOD_TICKS, 1},
                 {"i", MP_PERIOD_INSTRUCTIONS, 1}, {"", MP_PERIOD_NS, 1}};
    errno = 0;
    uint64_t number = strtoull(*text, text, 10);
    size_t i = 0;
    *text += strspn(*text, " ");
    while (strncasecmp(*text, units[i].name, strlen(units[i].name)) != 0)
        i++;
    *text += strlen(units[i].name);
    itrace->unit = units[i].unit;
    if (errno || __builtin_mul_overflow(number, units[i].scale, &itrace->period) ||
        (number && !*units[i].name))
        return mp_error(MP_ERROR_USAGE,
                        "the period in --itrace is a whole number and a unit: "
                        "i for instructions, t for ticks, ns, us or ms, as in i100us.");
    return NULL;
}

/* Letter case matters here, because perf gives capitals their own meanings. */
static struct mp_error *parse_itrace(struct mp_arguments *arguments, const struct mp_option *option,
                                     char *text)
{
    static const char letters[] = "ibcrxwpeM";
    static const unsigned events[] = {BIT(INSTRUCTION), BIT(BRANCH),      BIT(BRANCH),
                                      BIT(BRANCH),      BIT(TRANSACTION), BIT(PTWRITE),
                                      MP_DECODED_POWER, BIT(ERROR),       BIT(MEMORY)};
    char usual[] = "ibxwpe";
    struct mp_itrace *itrace = &arguments->itrace;
    bool every_branch = false;
    for (text = text && *mp_trim(text) ? mp_trim(text) : usual; *text;
         text += strspn(text, ", \t")) {
        const char *letter = strchr(letters, *text++);
        if (!letter)
            return mp_error(MP_ERROR_USAGE,
                            "--%s has no letter '%c'. It takes i (instructions, as in i100us), b "
                            "(branches), c (calls), r (returns), x (transactions), w (PTWRITE), p "
                            "(power), e (errors) and M (memory), and their case counts.",
                            option->name, isprint((unsigned char)text[-1]) ? text[-1] : '?');
        itrace->wanted |= events[letter - letters];
        itrace->calls |= *letter == 'c';
        itrace->returns |= *letter == 'r';
        every_branch |= *letter == 'b';
        text += strspn(text, " ");
        if (*letter == 'i')
            itrace->period = 100 * MP_US;
        if (*letter == 'i' && isdigit((unsigned char)*text))
            MP_TRY(parse_period(itrace, &text));
    }
    itrace->calls &= !every_branch;
    itrace->returns &= !every_branch;
    return NULL;
}

static struct mp_error *parse_addresses(struct mp_arguments *arguments,
                                        const struct mp_option *option, char *text)
{
    arguments->itrace.wanted |= BIT(PTWRITE);
    for (enum mp_op op = MP_OP_LOAD; op <= MP_OP_MODIFY; op++) {
        arguments->itrace.addresses = op;
        if (strcasecmp(text ? mp_trim(text) : "store", mp_op_name(op)) == 0)
            return NULL;
    }
    return mp_error(MP_ERROR_USAGE, "--%s takes load, store or modify, not '%s'.", option->name,
                    text);
}

const struct mp_option mp_trace_options[] = {
    {"itrace", 0, "[LETTERS]", "decode Intel PT: i, b, c, r, x, w, p, e, as in perf", parse_itrace},
    {"ptwrite-addr", 0, "[OP]", "take PTWRITE payloads for addresses of stores, or of OP",
     parse_addresses, .choices = "load store modify"},
    {NULL},
};

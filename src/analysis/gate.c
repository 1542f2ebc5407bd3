#include "analysis/gate.h"

#include "base/file.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>

enum kind { DATA, TYPE, ALLOC, SYMBOL, SRCLINE, KINDS };
static const char *const kind_names[KINDS] = {"data", "type", "alloc", "symbol", "srcline"};

/* A finding of the gate's size must be expected to draw this many samples. */
enum { SAMPLES_OF_A_FINDING = 5, ALWAYS_ENOUGH = 500, LONGEST_LINE = 4096 };

static char *trim(char *text)
{
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* Brackets are parts of names here, so only * and ? stay wildcards. */
static const char *as_pattern(struct mp_arena *arena, const char *text)
{
    char *pattern = mp_arena_alloc(arena, 2 * strlen(text)), *to = pattern;
    for (; *text; *to++ = *text++)
        if (*text == '[' || *text == '\\')
            *to++ = '\\';
    return pattern;
}

static bool add_suppression(struct mp_gate *gate, char *text, size_t line)
{
    unsigned kinds = (1U << KINDS) - 1;
    size_t word = strcspn(text, ": \t"), colon = word + strspn(text + word, " \t");
    if (text[colon] == ':' && text[colon + 1] != ':' && !memchr(text, '.', word)) {
        kinds = 0;
        for (unsigned kind = 0; kind < KINDS; kind++)
            kinds |= (unsigned)(strlen(kind_names[kind]) == word &&
                                strncasecmp(text, kind_names[kind], word) == 0)
                     << kind;
        text = trim(text + colon + 1);
    }
    mp_vec_push(&gate->suppressions, {kinds, as_pattern(&gate->arena, text), line});
    return kinds && *text;
}

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

struct mp_error *mp_gate_read_suppressions(struct mp_gate *gate, const char *path)
{
    MP_AUTO(close_file) FILE *file = fopen(path, "re");
    char text[LONGEST_LINE + 2];
    for (size_t line = 1; file && fgets(text, sizeof(text), file); line++) {
        if (!strchr(text, '\n') && !feof(file))
            return mp_error(
                MP_ERROR_USAGE,
                "%s:%zu is not a line of UTF-8 text of at most %d bytes. Save the file as UTF-8.",
                path, line, LONGEST_LINE);
        char *rule = text + (mp_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
        for (char *hash = rule; (hash = strchr(hash, '#'));)
            if (hash++ == rule || isspace((unsigned char)hash[-2]))
                *--hash = '\0';
        rule = trim(rule);
        if (*rule && !add_suppression(gate, rule, line))
            return mp_error(MP_ERROR_USAGE,
                            "%s:%zu: '%s' is no suppression. Write a name, or data:, type:, "
                            "alloc:, symbol: or srcline: and a name.",
                            path, line, rule);
    }
    return file && !ferror(file)
               ? NULL
               : mp_error(MP_ERROR_SYSTEM, "cannot read the suppressions in %s: %m.", path);
}

/* A pattern also matches the part of a name before or after one of `cuts`. */
static bool matches(const char *pattern, const char *name, const char *cuts, bool tail)
{
    if (!name || fnmatch(pattern, name, 0) == 0)
        return name;
    MP_AUTOFREE char *copy = mp_format("%s", name);
    for (size_t at = strlen(copy); at-- > 1;) {
        if (!strchr(cuts, copy[at]))
            continue;
        copy[at] = '\0';
        if (fnmatch(pattern, copy, 0) == 0 || (tail && fnmatch(pattern, name + at + 1, 0) == 0))
            return true;
    }
    return false;
}

static bool covers(const struct mp_suppression *rule, const struct mp_access *access)
{
    const char *pattern = rule->pattern, *origin = mp_access_origin(access);
    return (rule->kinds >> DATA & 1 && matches(pattern, access->data, ".[-+", false)) ||
           (rule->kinds >> TYPE & 1 && matches(pattern, access->type, " [", true)) ||
           (rule->kinds >> ALLOC & 1 && matches(pattern, origin, " ", true)) ||
           (rule->kinds >> SYMBOL & 1 && (matches(pattern, access->symbol, "(", false) ||
                                          matches(pattern, access->caller, "(", false))) ||
           (rule->kinds >> SRCLINE & 1 && matches(pattern, access->srcline, ":", false));
}

static void mark_accepted(struct mp_gate *gate, struct mp_finding *finding)
{
    mp_vec_each (rule, &gate->suppressions)
        for (size_t i = 0; i < finding->access_count; i++)
            if (covers(rule, &finding->accesses[i]))
                rule->used = finding->accepted = true;
}

void mp_gate_judge(struct mp_gate *gate, const struct mp_profile *profile,
                   struct mp_contention *contention)
{
    double needed = MP_MIN(SAMPLES_OF_A_FINDING / MP_MAX(gate->least_cost, 1e-9), ALWAYS_ENOUGH);
    gate->reason = mp_contention_blindness(profile, (uint64_t)MP_MAX(needed, MP_FEW_SAMPLES));
    mp_vec_each (finding, &contention->findings) {
        mark_accepted(gate, finding);
        if (finding->accepted || finding->cost < gate->least_cost)
            continue;
        finding->fails = gate->verdicts >> finding->verdict & 1;
        gate->failing += finding->fails;
        if (finding->verdict == MP_UNPROVEN && !gate->reason)
            gate->reason = "a costly line has too few samples to tell its kind. Record for longer";
    }
    gate->outcome = gate->failing  ? MP_GATE_TRIPPED
                    : gate->reason ? MP_GATE_UNDECIDED
                                   : MP_GATE_PASSED;
}

const char *mp_gate_suggest(struct mp_gate *gate, const struct mp_finding *finding)
{
    const char *weaker = NULL;
    for (const struct mp_access *access = finding->accesses;
         access < finding->accesses + finding->access_count; access++) {
        if (access->data && (access->global || access->type))
            return mp_arena_format(&gate->arena, "data: %.*s", (int)strcspn(access->data, "[+"),
                                   access->data);
        if (!weaker && (access->caller || access->symbol))
            weaker = mp_arena_format(&gate->arena, "symbol: %s",
                                     access->caller ? access->caller : access->symbol);
    }
    return weaker;
}

void mp_gate_deinit(struct mp_gate *gate)
{
    mp_vec_deinit(&gate->suppressions);
    mp_arena_deinit(&gate->arena);
}

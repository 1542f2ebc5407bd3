#include "symbols/function_search.h"

#include "base/file.h"

#include <strings.h>

enum match { NO_MATCH, OTHER_CASE, SAME_CASE, EXACT };

/* What may follow: a clone's suffix, or the hash of a Rust function. */
static bool ends_name(const char *rest)
{
    return !*rest || *rest == ' ' ||
           (*rest == '.' && (strstr(rest, "constprop") || strstr(rest, "isra") ||
                             strstr(rest, "lto_priv") || strstr(rest, "llvm"))) ||
           (strncmp(rest, "::h", 3) == 0 && strlen(rest) == 19);
}

/*
 * Without template arguments and ABI tags. Rust's `<Type as Trait>::method` becomes `Type::method`.
 * The caller frees it.
 */
static char *plain_name(const char *name)
{
    char *plain = mp_zalloc(strlen(name) + 1, 1), *to = plain;
    const char *symbolic = strstr(name, "operator");
    size_t depth = 0;
    for (const char *at = name + (*name == '<'); *at; at++) {
        if (at == symbolic && !depth) {
            memcpy(to, at, strlen(at) + 1);
            break;
        }
        if (*at == '<' || mp_starts_with(at, "[abi:") ||
            (!depth && *name == '<' && mp_starts_with(at, " as ")))
            depth++;
        else if (*at == '>' || (depth && *at == ']' && at[1] != '>' && at[1] != ','))
            depth -= depth > 0;
        else if (!depth)
            *to++ = *at;
    }
    return plain;
}

static enum match match_of(const char *symbol, const char *name)
{
    MP_AUTOFREE char *full = plain_name(symbol);
    const size_t length = strlen(name);
    enum match best = NO_MATCH;
    /* A part that the compiler split off is not entered once for each call. */
    if (strstr(full, ".cold") || strstr(full, ".part"))
        return best;
    for (const char *at = full; *at; at++)
        if ((at == full || strchr(":. ", at[-1])) && strncasecmp(at, name, length) == 0 &&
            ends_name(at + length))
            best = MP_MAX(best, strncmp(at, name, length) == 0 ? SAME_CASE : OTHER_CASE);
    return best;
}

void mp_search_function(const struct mp_space *space, const char *name, uint64_t *entries,
                        size_t capacity)
{
    /* Demangling is slow, and a mangled name holds the last word of the plain one. */
    MP_AUTOFREE char *plain = plain_name(name);
    const char *word = plain + strlen(plain);
    while (word > plain && !strchr(":. ", word[-1]))
        word--;
    if (!*word)
        return;
    enum match best = OTHER_CASE;
    size_t count = 0;
    mp_vec_each (slot, &space->maps) {
        struct mp_map *map = slot->map;
        const struct mp_image image =
            map->binary ? mp_space_image(space, map, map->start) : (struct mp_image){0};
        if (!image.binary)
            continue;
        mp_binary_read_symbols(image.binary);
        mp_vec_each (symbol, &image.binary->functions) {
            const uint64_t entry = symbol->start + image.bias;
            if (entry < map->start || entry >= map->end ||
                (!strcasestr(symbol->raw_name, word) && !strstr(word, "operator")))
                continue;
            const char *full = mp_symbol_name(image.binary, symbol);
            const enum match match = strcmp(symbol->raw_name, name) == 0 ||
                                             (strchr(name, '<') && strcmp(full, name) == 0)
                                         ? EXACT
                                         : match_of(full, plain);
            for (; match > best && count; count--)
                entries[count - 1] = 0;
            best = MP_MAX(best, match);
            if (match == best && count < capacity)
                entries[count++] = entry;
        }
    }
}

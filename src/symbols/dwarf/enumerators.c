#include "symbols/dwarf/enumerators.h"

#include <ctype.h>
#include <dwarf.h>

enum { MAX_NESTING = 4, LONGEST_NAME = 128 };

/* What a name is in one unit. `type` is zeros unless it is an enumerator of exactly one enum. */
struct known_name {
    uint64_t unit, name;
    Dwarf_Die type;
    uint64_t value, matches;
};

static uint64_t value_of(Dwarf_Die *enumerator)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(enumerator, DW_AT_const_value, &attribute), &value) == 0
               ? value
               : UINT64_MAX;
}

static void search(Dwarf_Die *parent, const char *name, unsigned depth, struct known_name *known)
{
    Dwarf_Die die;
    for (int more = depth < MAX_NESTING ? dwarf_child(parent, &die) : 1; more == 0;
         more = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        const char *own = dwarf_diename(&die);
        if (tag == DW_TAG_enumerator && own && strcmp(own, name) == 0) {
            known->type = known->matches++ ? (Dwarf_Die){0} : *parent;
            known->value = value_of(&die);
        }
        if (tag == DW_TAG_enumeration_type || tag == DW_TAG_structure_type ||
            tag == DW_TAG_class_type ||
            (tag == DW_TAG_namespace && !(own && strcmp(own, "std") == 0)))
            search(&die, name, depth + 1, known);
    }
}

/* Only words with a capital letter are looked up, which spares a search for each loop's counter. */
static struct known_name look_up(struct mp_binary *binary, Dwarf_Die *declaration,
                                 const struct mp_tokens *tokens, size_t index)
{
    const struct mp_token *token = mp_token_at(tokens, index);
    bool capital = false;
    for (uint32_t at = token->start; at < token->end; at++)
        capital |= isupper((unsigned char)tokens->text[at]) != 0;
    /* With link-time optimisation, only the unit of the first declaration has the types. */
    Dwarf_Die unit, first = *declaration;
    mp_next_declaration(&first);
    if (token->kind != MP_TOKEN_WORD || !capital || token->end - token->start > LONGEST_NAME ||
        !dwarf_diecu(&first, &unit, NULL, NULL))
        return (struct known_name){0};
    const char *name = mp_intern_n(&binary->search->strings, tokens->text + token->start,
                                   token->end - token->start);
    if (!binary->enums.key_words)
        binary->enums = MP_TABLE(struct known_name, 2);
    const size_t count = binary->enums.count;
    struct known_name *known =
        mp_table_get(&binary->enums, MP_KEY((uintptr_t)unit.addr, (uintptr_t)name));
    if (binary->enums.count > count)
        search(&unit, name, 0, known);
    return *known;
}

/* The enumerators must count up from 0, and the one that is `count` must be the last. */
static const char *dense_enumerator(Dwarf_Die *type, uint64_t count, uint64_t index)
{
    const char *name = NULL;
    uint64_t next = 0;
    Dwarf_Die die;
    for (int more = dwarf_child(type, &die); more == 0; more = dwarf_siblingof(&die, &die)) {
        if (value_of(&die) != next)
            return NULL;
        name = next++ == index ? dwarf_diename(&die) : name;
    }
    return next == count + 1 ? name : NULL;
}

static const struct mp_tokens *tokens_of(struct mp_binary *binary, struct mp_source_line line)
{
    static const struct mp_tokens none;
    return line.path && !mp_is_system_source(line.path)
               ? mp_source_tokens(mp_source_file(binary, line.path))
               : &none;
}

const char *mp_enumerator_by_size(struct mp_binary *binary, Dwarf_Die *declaration, uint64_t count,
                                  uint64_t index)
{
    const struct mp_source_line line = mp_declaration_of(&binary->search->strings, declaration);
    const struct mp_tokens *tokens = tokens_of(binary, line);
    const char *own = dwarf_diename(declaration);
    const size_t first = mp_token_of_line(tokens, line.line),
                 name = own ? mp_token_find(tokens, first, mp_token_of_line(tokens, line.line + 1),
                                            own)
                            : MP_NO_TOKEN;
    if (name == MP_NO_TOKEN)
        return NULL;
    /* The size ends a bracket after the name, or the arguments of std::array before it. */
    size_t last = name - 2;
    for (size_t open = name + 1;; open = mp_token_skip(tokens, open)) {
        struct known_name known = mp_token_is(tokens, last + 1, ">") || last > name
                                      ? look_up(binary, declaration, tokens, last)
                                      : (struct known_name){0};
        if (known.type.addr && known.value == count)
            return dense_enumerator(&known.type, count, index);
        if (!mp_token_is(tokens, open, "["))
            return NULL;
        last = mp_token_skip(tokens, open) - 2;
    }
}

const char *mp_enumerator_by_use(struct mp_binary *binary, Dwarf_Die *declaration,
                                 struct mp_source_line use, uint64_t index)
{
    const struct mp_tokens *tokens = tokens_of(binary, use);
    const char *array = dwarf_diename(declaration);
    const size_t end = mp_token_of_line(tokens, use.line + 1);
    for (size_t at = mp_token_of_line(tokens, use.line); array && at < end; at++) {
        if (!MP_TOKENS_ARE(tokens, at, array, "["))
            continue;
        size_t word = at + 2;
        while (mp_token_is(tokens, word + 1, "::"))
            word += 2;
        const struct known_name known = mp_token_is(tokens, word + 1, "]")
                                            ? look_up(binary, declaration, tokens, word)
                                            : (struct known_name){0};
        if (known.type.addr && known.value == index)
            return (const char *)(uintptr_t)known.name;
    }
    return NULL;
}

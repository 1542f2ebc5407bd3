#include "symbols/dwarf/type_search.h"

#include <ctype.h>
#include <dwarf.h>
#include <strings.h>

enum { MAX_NESTING = 8 };

/* The caller frees it. */
static char *bare_name(const char *name)
{
    static const char *const keywords[] = {"struct", "class", "union"};
    name += strspn(name, " \t");
    for (size_t i = 0; i < MP_COUNT(keywords); i++) {
        const size_t length = strlen(keywords[i]);
        if (strncasecmp(name, keywords[i], length) == 0 && isspace((unsigned char)name[length]))
            name += length;
    }
    char *bare = mp_zalloc(strlen(name) + 1, 1), *to = bare;
    for (bool in_arguments = false; *name; name++) {
        in_arguments |= *name == '<';
        if (*name == ':' && !in_arguments)
            to = bare;
        else if (!isspace((unsigned char)*name))
            *to++ = *name;
    }
    *to = '\0';
    return bare;
}

static enum mp_type_match match_bare(const char *name, const char *wanted)
{
    MP_AUTOFREE char *bare = bare_name(name);
    const size_t length = strlen(wanted);
    if (!length || strncasecmp(bare, wanted, length) != 0 || (bare[length] && bare[length] != '<'))
        return MP_TYPE_DIFFERS;
    return strncmp(bare, wanted, length) != 0 ? MP_TYPE_OTHER_CASE
           : bare[length]                     ? MP_TYPE_INSTANCE
                                              : MP_TYPE_SAME;
}

enum mp_type_match mp_type_match(const char *name, const char *typed)
{
    MP_AUTOFREE char *wanted = bare_name(typed);
    return match_bare(name, wanted);
}

struct search {
    const char *wanted;
    enum mp_type_match match;
    Dwarf_Die *type;
};

static void search_in(struct search *search, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    for (int more = depth < MAX_NESTING ? dwarf_child(parent, &die) : 1;
         more == 0 && search->match != MP_TYPE_SAME; more = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        const bool record =
            tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
        const char *name = record || tag == DW_TAG_typedef ? dwarf_diename(&die) : NULL;
        const enum mp_type_match match = name ? match_bare(name, search->wanted) : MP_TYPE_DIFFERS;
        if (match > search->match && mp_type_is_record(&die) && mp_type_size(&die)) {
            search->match = match;
            *search->type = die;
        }
        if (record || tag == DW_TAG_namespace || tag == DW_TAG_subprogram)
            search_in(search, &die, depth + 1);
    }
}

enum mp_type_match mp_search_type(struct mp_binary *binary, const char *typed, Dwarf_Die *type)
{
    MP_AUTOFREE char *wanted = bare_name(typed);
    struct search search = {wanted, .type = type};
    Dwarf_Addr bias;
    Dwarf *dwarf = mp_binary_dwarf(binary, &bias);
    Dwarf_Die unit, split;
    for (Dwarf_CU *at = NULL; dwarf && search.match != MP_TYPE_SAME &&
                              dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, &split) == 0;)
        search_in(&search, split.addr ? &split : &unit, 0);
    return search.match;
}

bool mp_pointer_in_scope(struct mp_binary *binary, uint64_t address, uint64_t size, Dwarf_Die *type,
                         const char **name)
{
    struct mp_scopes scopes;
    Dwarf_Die chosen = {0};
    for (size_t i = mp_debug_scopes(binary, address, &scopes) ? scopes.count : 0; i-- > 0;) {
        Dwarf_Die variable, pointer, pointee, plain;
        for (int more = dwarf_child(&scopes.at[i], &variable); more == 0;
             more = dwarf_siblingof(&variable, &variable)) {
            const int tag = dwarf_tag(&variable);
            if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
                !mp_type_of(&variable, &pointer) || !mp_type_pointee(&pointer, &pointee) ||
                !mp_type_is_record(&pointee) || mp_type_size(&pointee) != size ||
                dwarf_peel_type(&pointee, &plain) != 0 || plain.addr == chosen.addr)
                continue;
            if (chosen.addr)
                return false;
            chosen = plain;
            *type = pointee;
            *name = dwarf_diename(&variable);
        }
    }
    return chosen.addr;
}

#include "symbols/dwarf/mentions.h"

#include <dwarf.h>

enum { MOST_VISITED = 1024, MAX_NESTING = 4 };

struct visited {
    uint64_t address;
    Dwarf_Die die;
};

static void visit(struct mp_table *queue, Dwarf_Die die)
{
    if (queue->count < MOST_VISITED)
        ((struct visited *)mp_table_get(queue, MP_KEY((uintptr_t)die.addr)))->die = die;
}

/* Breadth first, since the type that matters is mostly a step or two away. */
static bool reaches(Dwarf_Die *function, Dwarf_Die *target)
{
    MP_AUTO(mp_table_deinit) struct mp_table queue = MP_TABLE(struct visited, 1);
    visit(&queue, *function);
    for (size_t i = 0; i < queue.count; i++) {
        Dwarf_Die die = ((struct visited *)mp_table_at(&queue, i))->die, next = die;
        if (dwarf_diename(&die) && dwarf_tag(&die) != DW_TAG_subprogram &&
            mp_types_match(&die, target))
            return true;
        if (mp_next_declaration(&next))
            visit(&queue, next);
        if (mp_type_of(&die, &next))
            visit(&queue, next);
        for (int more = dwarf_child(&die, &next); more == 0; more = dwarf_siblingof(&next, &next)) {
            const int tag = dwarf_tag(&next);
            Dwarf_Die type;
            if (tag == DW_TAG_GNU_template_parameter_pack)
                visit(&queue, next);
            else if ((tag == DW_TAG_template_type_parameter || tag == DW_TAG_formal_parameter ||
                      tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
                     mp_type_of(&next, &type))
                visit(&queue, type);
        }
    }
    return false;
}

static bool mentions(Dwarf_Die *function, Dwarf_Die type, unsigned depth)
{
    Dwarf_Die child, argument;
    dwarf_peel_type(&type, &type);
    if (!dwarf_diename(&type))
        return true;
    if (mp_type_is_users(&type) || dwarf_hasattr(&type, DW_AT_declaration) ||
        !mp_type_is_record(&type))
        return (depth && !mp_type_is_users(&type)) || reaches(function, &type);
    for (int more = depth < MAX_NESTING ? dwarf_child(&type, &child) : 1; more == 0;
         more = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter && mp_type_of(&child, &argument) &&
            !mentions(function, argument, depth + 1))
            return false;
    return true;
}

bool mp_function_mentions(Dwarf_Die *function, Dwarf_Die *type)
{
    return mentions(function, *type, 0);
}

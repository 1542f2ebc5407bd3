#include "symbols/dwarf/folding.h"

#include "symbols/dwarf/types.h"

#include <dwarf.h>

enum { MOST_TWINS = 512 };

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number : 0;
}

/* GCC replaces a function's body with a call to its twin, and dates the call at its declaration. */
static bool is_called_by_thunk(Dwarf_Die *call, Dwarf_Die *caller)
{
    const Dwarf_Word column = number_of(call, DW_AT_call_column);
    return column && column == number_of(caller, DW_AT_decl_column) &&
           number_of(call, DW_AT_call_line) == number_of(caller, DW_AT_decl_line) &&
           mp_language_of(call)->id <= MP_CPP &&
           !dwarf_hasattr_integrate(caller, DW_AT_artificial) &&
           /* All that a macro expands to has one position. */
           (number_of(call, DW_AT_decl_line) == number_of(caller, DW_AT_decl_line) ||
            !mp_is_library_declaration(call));
}

/* Steps to the next parameter. Zero `parameter` first. */
static bool next_parameter(Dwarf_Die *function, Dwarf_Die *parameter, Dwarf_Die *type)
{
    for (int more = parameter->addr ? dwarf_siblingof(parameter, parameter)
                                    : dwarf_child(function, parameter);
         more == 0; more = dwarf_siblingof(parameter, parameter))
        if (dwarf_tag(parameter) == DW_TAG_formal_parameter)
            return mp_type_of(parameter, type);
    return false;
}

/* Whether the parameters differ, but only in what their pointers point to. */
static bool differ_in_pointers(Dwarf_Die *one, Dwarf_Die *other)
{
    Dwarf_Die a = {0}, b = {0}, a_type, b_type, a_target, b_target;
    bool differ = false;
    while (next_parameter(one, &a, &a_type)) {
        if (!next_parameter(other, &b, &b_type))
            return false;
        if (mp_type_pointee(&a_type, &a_target) && mp_type_pointee(&b_type, &b_target))
            differ |= !mp_types_match(&a_target, &b_target);
        else if (mp_type_size(&a_type) != mp_type_size(&b_type))
            return false;
    }
    return differ && !next_parameter(other, &b, &b_type);
}

/* A function that GCC made an alias of another, which it then inlined, leaves no symbol behind. */
static bool has_codeless_twin(const mp_dies *codeless, Dwarf_Die *call)
{
    Dwarf_Die function = *call;
    if (!codeless->count || !mp_next_declaration(&function))
        return false;
    const Dwarf_Word line = number_of(&function, DW_AT_decl_line);
    const bool is_library = mp_is_library_declaration(&function);
    mp_array_each (twin, codeless->at, MP_MIN(codeless->count, MOST_TWINS)) {
        const bool related = number_of(twin, DW_AT_decl_line) == line ||
                             (!is_library && !mp_is_library_declaration(twin));
        if (related && differ_in_pointers(&function, twin))
            return true;
    }
    return false;
}

size_t mp_unfolded_scopes(struct mp_binary *binary, uint64_t address, struct mp_scopes *scopes)
{
    const struct mp_symbol *symbol = mp_binary_function(binary, address);
    if (!scopes->count || (symbol && symbol->folded))
        return 0;
    const mp_dies *codeless = mp_codeless_functions(binary, scopes);
    Dwarf_Die *caller = &scopes->at[0];
    for (size_t i = 1; i < scopes->count; i++) {
        Dwarf_Die *call = &scopes->at[i];
        if (dwarf_tag(call) != DW_TAG_inlined_subroutine)
            continue;
        if (is_called_by_thunk(call, caller) || has_codeless_twin(codeless, call))
            return i;
        caller = call;
    }
    return scopes->count;
}

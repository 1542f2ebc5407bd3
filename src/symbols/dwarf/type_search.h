/* Finds structs, classes and unions by a name that a user typed, or by their size. */
#pragma once

#include "symbols/dwarf/types.h"

enum mp_type_match {
    MP_TYPE_DIFFERS,
    MP_TYPE_OTHER_CASE,
    MP_TYPE_INSTANCE, /* of the template with that name */
    MP_TYPE_SAME,
};

/* Keywords such as `struct`, namespaces and spaces do not count. */
enum mp_type_match mp_type_match(const char *name, const char *typed);

/* Finds the definition that matches best, under its own name or a typedef's. */
enum mp_type_match mp_search_type(struct mp_binary *binary, const char *typed, Dwarf_Die *type);

/*
 * Finds a variable at a code address that points to a struct of this size. It fails if variables of
 * several such types are there. The binary owns `name`, which may be NULL.
 */
bool mp_pointer_in_scope(struct mp_binary *binary, uint64_t address, uint64_t size, Dwarf_Die *type,
                         const char **name);

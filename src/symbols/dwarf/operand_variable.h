/*
 * What an instruction accesses, in the program's own terms. It follows the address register back to
 * a variable that DWARF describes, and gives up wherever more than one way leads there.
 */
#pragma once

#include "symbols/dwarf/types.h"

struct mp_operand_variable {
    Dwarf_Die type;   /* of the object */
    uint64_t offset;  /* into it */
    bool indexed;     /* an amount known only at run time is added */
    bool direct;      /* `name` is the object itself, not a pointer to it */
    const char *name; /* interned; NULL if only the type is known */
};

/* `address` is that of an instruction; or with `argument`, within a call, whose first argument is
 * meant. */
bool mp_find_operand_variable(struct mp_binary *binary, uint64_t address, bool argument,
                              struct mp_operand_variable *operand_variable);

/* Such as "conn->stats.rx_packets", for a path within the referent's type. */
const char *mp_operand_variable_text(struct mp_strings *strings,
                                     const struct mp_operand_variable *operand_variable,
                                     const struct mp_path *path);

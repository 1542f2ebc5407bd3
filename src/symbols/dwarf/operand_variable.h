/*
 * Finds the variable that an instruction's memory operand refers to. It follows the address
 * register back to a variable that DWARF describes, and gives up where the register could have been
 * set in more than one place.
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

/*
 * `address` is the start of an instruction. With `argument`, it lies within a call instead, and the
 * result is what the call's first argument points to.
 */
bool mp_find_operand_variable(struct mp_binary *binary, uint64_t address, bool argument,
                              struct mp_operand_variable *variable);

/* Interned text such as "conn->stats.rx_packets", for a path within the variable's type. */
const char *mp_operand_variable_text(struct mp_strings *strings,
                                     const struct mp_operand_variable *variable,
                                     const struct mp_path *path);

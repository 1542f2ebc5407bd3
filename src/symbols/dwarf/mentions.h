/*
 * Whether a function can have to do with a type. A template that was folded into its twin shows the
 * twin's types, which the function that called it never mentions.
 */
#pragma once

#include "symbols/dwarf/types.h"

/*
 * Whether each of the user's types in `type`, or a scalar `type` itself, can be reached from the
 * function's result, parameters and type arguments.
 */
bool mp_function_mentions(Dwarf_Die *function, Dwarf_Die *type);

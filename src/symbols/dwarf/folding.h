/*
 * Compilers and linkers fold functions with identical code into one, and keep the debug information
 * of only one of them. Its variables and types may be those of a function that never runs.
 */
#pragma once

#include "symbols/dwarf/scopes.h"

/* How many of the scopes at an address, from the outermost, surely describe the code that runs. */
size_t mp_unfolded_scopes(struct mp_binary *binary, uint64_t address, struct mp_scopes *scopes);

/* Changes the uses of an array in C, C++ or Go, whose elements are each to become a struct's
 * member. */
#pragma once

#include "analysis/patch/editor.h"

/*
 * Adds ".value" after each element. `declarator` is the array's name in its declaration. It
 * declines at any use that takes the elements to be contiguous, or that may be of something else.
 *
 * `refill` is called for each place that gives the array its memory, with the array's name there.
 */
void mp_rewrite_uses(struct mp_editor *editor, mp_position declarator,
                     bool (*refill)(struct mp_editor *editor, mp_position name));

/* The places that may mean the variable or member that `declarator` declares. The caller frees
 * them. */
mp_positions mp_find_uses(struct mp_editor *editor, mp_position declarator, Dwarf_Die *declaration);

/* Makes the calls that allocate a block in C or C++ give it whole cache lines. */
#pragma once

#include "analysis/patch/editor.h"

/* Changes the call of malloc or one of its kin whose name is at `call`. */
void mp_align_call(struct mp_editor *editor, mp_position call);

/* The call that allocates the fix's block. Declines if it is none of malloc's kin. */
mp_position mp_find_allocation(struct mp_editor *editor);

/*
 * For a type that the fix makes larger and more aligned: sees to it that each allocation of it, and
 * of the object around it, keeps up.
 */
void mp_follow_type(struct mp_editor *editor);

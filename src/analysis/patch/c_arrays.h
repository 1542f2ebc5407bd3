/* The fixes in C and C++ that change an array's elements, and so each use of them. */
#pragma once

#include "analysis/patch/editor.h"

void mp_wrap_elements(struct mp_editor *editor);
/* Gives the member an array of its own, beside the array that it leaves. */
void mp_move_member(struct mp_editor *editor);

/* Fits clean text to a number of terminal cells. A result is the text itself, or is in the arena.
 */
#pragma once

#include "base/memory.h"

/*
 * For names. It drops what matters least first: template arguments, then closures, clones and
 * parameters, then the outer scopes, then the library's function in "callee < caller". Only then
 * does it cut.
 */
const char *mp_shorten(struct mp_arena *arena, const char *text, size_t width);

/* Replaces the end with "..", but keeps a line number or a thread's id there. */
const char *mp_cut(struct mp_arena *arena, const char *text, size_t width);

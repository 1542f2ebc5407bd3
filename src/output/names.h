/*
 * Makes untrusted names safe to print. Every name that comes from a recording or a binary
 * passes through mp_clean() on its way out.
 */
#pragma once

#include "base/memory.h"

/*
 * Returns valid UTF-8 without characters that control a terminal or the direction of text. The
 * result is `text` itself if that is already clean, and otherwise a copy in the arena.
 */
const char *mp_clean(struct mp_arena *arena, const char *text);

/* Formats into the arena, and cleans the result. */
const char *mp_clean_vformat(struct mp_arena *arena, const char *format, va_list arguments);

/* The width of clean text, in terminal cells. */
size_t mp_width(const char *text);

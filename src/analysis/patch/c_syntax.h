/* Finds declarations and statements among the tokens of C and C++. */
#pragma once

#include "analysis/patch/editor.h"

/* The name in the declaration of a variable or a member. Declines if a macro makes it. */
mp_position mp_find_declarator(struct mp_editor *editor, Dwarf_Die *die);
/* The "struct", "class" or "union" that begins a type's definition. Declines likewise. */
mp_position mp_find_definition(struct mp_editor *editor, Dwarf_Die *type);

/* The first token of the declaration or statement around a token. */
size_t mp_statement_start(mp_position at);
/* Whether its declaration has other declarators too. */
bool mp_has_company(mp_position declarator);

/* Adds a text at the top level, after the includes that come before `use`. */
void mp_add_preamble(struct mp_editor *editor, mp_position use, const char *text);
/* Includes a standard header for `use`, unless the file does so already. */
void mp_require_header(struct mp_editor *editor, mp_position use, const char *header);
/* Gives "alignas(64)", and includes what that needs. */
const char *mp_alignas(struct mp_editor *editor, mp_position use);

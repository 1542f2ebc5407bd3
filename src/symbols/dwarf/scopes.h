/* A binary's DWARF, by code address: scopes, inlined calls and source lines. */
#pragma once

#include "symbols/elf/binary.h"

enum { MP_MAX_SCOPES = 48 };

/* A function, then the inlined calls and blocks within it that hold an address. */
struct mp_scopes {
    Dwarf_Die unit;
    Dwarf_Addr address; /* in the DWARF's own addresses, without the bias */
    size_t count;
    Dwarf_Die at[MP_MAX_SCOPES];
};

/* One function of a chain of inlined calls. The strings are interned, and NULL if unknown. */
struct mp_frame {
    const char *function, *file;
    unsigned line;
};

/* Innermost first. The last is the function that was really called. */
struct mp_frames {
    size_t count;
    struct mp_frame at[MP_MAX_SCOPES];
};

/*
 * The binary's DWARF, which it owns, or NULL if it has none. Add `bias` to the DWARF's addresses to
 * get the binary's.
 */
Dwarf *mp_binary_dwarf(struct mp_binary *binary, Dwarf_Addr *bias);
/* Fails if no unit holds the address. `count` is 0 if a unit does but none of its functions. */
bool mp_debug_scopes(struct mp_binary *binary, uint64_t address, struct mp_scopes *scopes);

/* Returns a unit that no earlier call has returned, preferring the one with the code at `hint`. */
bool mp_debug_unread_unit(struct mp_binary *binary, uint64_t hint, Dwarf_Die *unit);

/* The inlined calls and source lines at an address. There is always at least one frame. */
void mp_debug_frames(struct mp_binary *binary, uint64_t address, struct mp_frames *frames);

/* The innermost frame in the user's own source, else the outermost. */
const struct mp_frame *mp_user_frame(const struct mp_frames *frames);

/* The path of a file that a unit names, from the root if the unit tells. It is interned. */
const char *mp_source_path(struct mp_strings *strings, Dwarf_Die *unit, const char *file);

/* The user's source files in all of the binary's units, each once. The binary owns the list. */
const mp_texts *mp_user_sources(struct mp_binary *binary);

/* The functions that a unit defines but has no code for. The binary owns the list. */
typedef MP_VEC(Dwarf_Die) mp_dies;
const mp_dies *mp_codeless_functions(struct mp_binary *binary, const struct mp_scopes *scopes);

/* Frees the index that these functions build in a binary's `debug`, which may be NULL. */
void mp_debug_destroy(struct mp_debug *debug);

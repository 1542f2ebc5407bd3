/*
 * Types from DWARF: their names and sizes, and the path from an object to one of its members. The
 * pool of strings that a function is given owns the text that it returns.
 */
#pragma once

#include "symbols/dwarf/scopes.h"

/* One member, base class or array element. Offsets are from the start of the whole object. */
struct mp_part {
    bool element;
    const char *name; /* of a member; NULL for a base or an anonymous one */
    uint64_t index, offset, size;
    Dwarf_Die owner; /* the struct, or the array */
    Dwarf_Die member, type;
};

enum { MP_MAX_PARTS = 24 };

struct mp_path {
    size_t count;
    struct mp_part parts[MP_MAX_PARTS];
};

/* Follows DW_AT_type. Fails for void. */
bool mp_type_of(Dwarf_Die *die, Dwarf_Die *type);
/* The type that a pointer or a reference leads to. */
bool mp_type_pointee(Dwarf_Die *pointer, Dwarf_Die *pointee);
/*
 * The type that a function such as allocate() or make_unique() creates, or that a container's node
 * holds: the type that its result points to, else its first template argument.
 */
bool mp_allocated_type(Dwarf_Die *function, Dwarf_Die *type);
uint64_t mp_type_size(Dwarf_Die *type); /* 0 if unknown */
bool mp_type_is_record(Dwarf_Die *type);
/* Strips every array dimension from `type`, and tells how many there were. */
size_t mp_type_strip_arrays(Dwarf_Die *type);
/* Whether a struct ends in an array of one element or none, which stands for any number. */
bool mp_type_is_open_ended(Dwarf_Die *record);
const char *mp_type_name(struct mp_strings *strings, Dwarf_Die *type);

/* "file.c:12", or NULL. With `user_only`, also NULL for what a system header declares. */
const char *mp_declared_at(struct mp_strings *strings, Dwarf_Die *die, bool user_only);

/*
 * Finds the parts that hold `size` bytes (0 if unknown) at `offset`. The path ends where the next
 * part is ambiguous. It also ends at a wrapper such as std::atomic or pthread_mutex_t, unless
 * `inside` is set.
 */
void mp_type_path(struct mp_strings *strings, Dwarf_Die *type, uint64_t offset, uint64_t size,
                  bool inside, struct mp_path *path);

/* Such as ".workers[3].done". Interned. */
const char *mp_path_text(struct mp_strings *strings, const struct mp_path *path);

/* Iterates over a struct's members and bases. Zero `part` first. Offsets are within the struct. */
bool mp_type_next_member(Dwarf_Die *record, struct mp_part *part);

/* What it would have unless its struct is packed. DWARF seldom states it, so it is worked out. */
uint64_t mp_member_alignment(struct mp_part *member);
uint64_t mp_member_bits(struct mp_part *member); /* 0 unless it is a bit-field */

/* Such a base is not among the members. */
bool mp_type_has_virtual_base(Dwarf_Die *record);

/*
 * Types from DWARF: their names, sizes and members. The pool of strings that a function is given
 * owns the text that it returns.
 */
#pragma once

#include "symbols/dwarf/scopes.h"
#include "symbols/source/source_file.h"

/* One member, base class or array element. Offsets are from the start of the whole object. */
struct mp_part {
    bool element;
    const char *name;       /* of a member; NULL for a base, an anonymous one or a library's */
    const char *enumerator; /* that the source uses for an element's index, or NULL */
    enum mp_member_kind kind;
    uint64_t index, offset, size;
    Dwarf_Die owner; /* the struct, or the array */
    Dwarf_Die member, type;
};

/* Follows DW_AT_type. Fails for void. */
bool mp_type_of(Dwarf_Die *die, Dwarf_Die *type);
/* The type that a pointer or a reference leads to. */
bool mp_type_pointee(Dwarf_Die *pointer, Dwarf_Die *pointee);
/* The first type argument of a template, which is a type or a function. */
bool mp_type_argument(Dwarf_Die *template, Dwarf_Die *argument);
/* The type of the elements that a vector or a slice holds. */
bool mp_type_element(Dwarf_Die *sequence, Dwarf_Die *element);
/* Steps from an instance or a definition to the entry that declares it. */
bool mp_next_declaration(Dwarf_Die *die);

const struct mp_language *mp_language_of(Dwarf_Die *die);
unsigned mp_type_traits(Dwarf_Die *type); /* flags of enum mp_type_trait */
/* Compilers may define a class in one unit alone, and only declare it in the others. */
bool mp_type_completes(Dwarf_Die *definition, Dwarf_Die *declaration);
/* Whether they are one type, but for typedefs and qualifiers. They may be in different units. */
bool mp_types_match(Dwarf_Die *one, Dwarf_Die *other);
uint64_t mp_type_size(Dwarf_Die *type); /* 0 if unknown */
bool mp_type_is_record(Dwarf_Die *type);
bool mp_type_is_users(Dwarf_Die *type);   /* a record that is not a library's */
bool mp_type_is_unnamed(Dwarf_Die *type); /* a record without a name, or an array of such */
bool mp_type_is_array(Dwarf_Die *type);
uint64_t mp_dimension(Dwarf_Die *subrange); /* 0 if unknown */
/* Strips every array dimension from `type`, and tells how many there were. */
size_t mp_type_strip_arrays(Dwarf_Die *type);
/* Whether a struct ends in an array of one element or none, which stands for any number. */
bool mp_type_is_open_ended(Dwarf_Die *record);
const char *mp_type_name(struct mp_strings *strings, Dwarf_Die *type);

/* "file.c:12", or NULL. With `user_only`, also NULL for what a system header declares. */
const char *mp_declared_at(struct mp_strings *strings, Dwarf_Die *die, bool user_only);
struct mp_source_line mp_declaration_of(struct mp_strings *strings, Dwarf_Die *die);
bool mp_is_library_declaration(Dwarf_Die *die);

/* Iterates over a struct's members and bases. Zero `part` first. Offsets are within the struct. */
bool mp_type_next_member(Dwarf_Die *record, struct mp_part *part);

/* What it would have unless its struct is packed. DWARF seldom states it, so it is worked out. */
uint64_t mp_member_alignment(struct mp_part *member);
uint64_t mp_type_alignment(Dwarf_Die *type);
uint64_t mp_stated_alignment(Dwarf_Die *die);    /* 1 unless its declaration asks for one */
uint64_t mp_member_bits(struct mp_part *member); /* 0 unless it is a bit-field */

/* Such a base is not among the members. */
bool mp_type_has_virtual_base(Dwarf_Die *record);

/* One change to the layout of data, which ends some false sharing. */
#pragma once

#include "profile/origin.h"

enum mp_action {
    MP_ALIGN_MEMBER,
    MP_ALIGN_VARIABLE,
    MP_ALIGN_TYPE,
    MP_WRAP_ELEMENTS,
    MP_ALIGN_ALLOCATION,
    MP_MOVE_MEMBER,
    MP_PARTITION,
};

static inline const char *mp_action_name(enum mp_action action)
{
    return (const char *const[]){"align-member",  "align-variable",   "align-type",
                                 "wrap-elements", "align-allocation", "move-member",
                                 "partition"}[action];
}

/* What is wrong with the layout. */
enum mp_layout_fault {
    MP_WRITTEN_NEIGHBOURS, /* members, variables, elements or blocks, by the action */
    MP_READ_NEIGHBOUR,     /* `victim` is only read */
    MP_NIL_CHECK,          /* checks of a pointer load the first byte of the object */
    MP_REFERENCE_COUNT,    /* the object lies beside its reference count */
    MP_BASE_CLASS,         /* or an anonymous member, beside another part of the object */
    MP_SEPARATE_OBJECTS,   /* not known to be in one array */
    MP_ROWS,               /* each thread loops over a part of one array */
    MP_UNALIGNED_BLOCK,    /* the allocation would ignore the alignment that another fix asks for */
};

/* Texts are interned, and NULL if unknown. So are DWARF entries zeros. */
struct mp_fix {
    enum mp_action action;
    const char *name, *srcline;
    uint64_t size;
    const char *type_srcline; /* for an allocation: where its type is declared */

    enum mp_layout_fault fault;
    const char *victim;
    const struct mp_language *language;
    struct mp_binary *binary;
    Dwarf_Die member; /* or the variable that is to be aligned */
    Dwarf_Die type;   /* that has the member, or of the elements, or in the block */
    Dwarf_Die outer;  /* the type of the outermost object that is known */
    uint64_t element_size;

    const char *array;     /* its name */
    Dwarf_Die declaration; /* of the array's variable or member */
    Dwarf_Die owner;       /* the struct that has that member */
    unsigned rank;         /* how many subscripts lead from that to an element */

    const struct mp_origin *origin; /* of the block that the data is in */
    bool mapped, block_is_aligned;
    bool inside_block;         /* the object is neither at the start of its block nor in an array */
    bool outgrows_block;       /* once padded, the data that was accessed would not fit in it */
    bool unknown_storage;      /* it is no variable, and no block of a known origin */
    struct mp_source_line use; /* of an access to it */
};

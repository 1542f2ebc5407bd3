/* Names accessed data. Where the name is uncertain, it gives the object and an offset. */
#pragma once

#include "profile/resolver.h"
#include "profile/step.h"
#include "symbols/dwarf/types.h"

/* What is known about an access at the time of its sample. It can be named at any later time. */
struct mp_data_access {
    uint64_t location, address;
    const char *mapping;
    /* If `site` is in a library, `caller` is the user's site that called it, plus one; else 0. */
    uint32_t site, caller;
    uint32_t block, area;
    uint16_t size;
    bool locked;
};

enum mp_storage {
    MP_STORAGE_OTHER,
    MP_STORAGE_GLOBAL,
    MP_STORAGE_THREAD_LOCAL,
    MP_STORAGE_HEAP,
    MP_STORAGE_STACK
};

/* Texts are interned, and NULL if unknown. */
struct mp_data_name {
    enum mp_storage storage;
    const char *name;     /* stats.rx_packets */
    const char *variable; /* stats; for the heap, NULL */
    /* The same for a whole variable, for all blocks of an allocation site, or for a mapping. */
    const char *object;
    const char *declared; /* the file and line of the variable's declaration */
    uint64_t start, size; /* of the variable or block; size 0 if unknown */
    const struct mp_origin *origin;
    bool mapped; /* the block came from mmap, not from an allocator */

    bool typed;
    Dwarf_Die type; /* of the outermost object that is known */
    uint64_t typed_start;
    bool in_array; /* that object is one of several in its block */
    struct mp_path path;
};

/* `callers` are return addresses, up to a 0 or MP_MAX_CALLERS. */
struct mp_data_access mp_data_access_of(struct mp_resolver *resolver, struct mp_space *space,
                                        uint64_t ip, const uint64_t *callers, uint64_t address);
/* The same for a sample. If its address was lost, that of its object stands in. */
struct mp_data_access mp_sampled_access(struct mp_resolver *resolver, const struct mp_step *step);
void mp_data_name_find(struct mp_resolver *resolver, const struct mp_data_access *access,
                       struct mp_data_name *data);

/*
 * The innermost struct that holds the data, and the offset in it, or else the data's own type.
 * False if no type is known.
 */
bool mp_data_name_record(const struct mp_data_name *data, uint64_t address, Dwarf_Die *type,
                         uint64_t *offset);

/*
 * The struct that the data is part of, and its address: the innermost that is an element of an
 * array, or else the outermost. False if there is none.
 */
bool mp_data_name_element(const struct mp_data_name *data, Dwarf_Die *type, uint64_t *start);

/* The name with every index as [*]. Without a type, it is the object. NULL if that is unknown. */
const char *mp_data_name_member(struct mp_resolver *resolver, const struct mp_data_name *data);

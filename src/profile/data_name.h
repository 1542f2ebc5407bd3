/* The name of accessed data. Where it is unsure it gives the object and an offset, never a guess.
 */
#pragma once

#include "profile/resolver.h"
#include "symbols/dwarf/types.h"

/* What is known of an access when it is sampled. It can be named at any time after. */
struct mp_data_access {
    uint64_t location, address;
    const char *mapping;
    uint32_t site,
        caller; /* the latter plus one, if the site is in a library that the user's code called */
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
    const char *object;   /* the same for all of a variable, of an allocation site's blocks, or of a
                             mapping */
    const char *declared; /* where the variable is */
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
void mp_data_name_find(struct mp_resolver *resolver, const struct mp_data_access *access,
                       struct mp_data_name *data_name);

/* The innermost struct that holds the datum, and the offset in it; else the datum's own type. */
bool mp_data_name_record(const struct mp_data_name *data_name, uint64_t address, Dwarf_Die *type,
                         uint64_t *offset);

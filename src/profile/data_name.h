/* Names accessed data. Where the name is uncertain, it gives the object and an offset. */
#pragma once

#include "profile/data.h"
#include "profile/step.h"

/* `callers` are return addresses, up to a 0 or MP_MAX_CALLERS. */
struct mp_data_access mp_data_access_of(struct mp_resolver *resolver, struct mp_space *space,
                                        uint64_t ip, const uint64_t *callers, uint64_t address);
/* The same for a sample. If its address was lost, that of its object stands in. */
struct mp_data_access mp_sampled_access(struct mp_resolver *resolver, const struct mp_step *step);
void mp_data_name_find(struct mp_resolver *resolver, const struct mp_data_access *access,
                       struct mp_data_name *data);

/* Names an access that lies in the object of `other`, if it does and its own type agrees. */
bool mp_data_name_borrow(struct mp_resolver *resolver, const struct mp_data_access *access,
                         const struct mp_data_name *other, struct mp_data_name *data);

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

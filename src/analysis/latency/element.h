/* What a stream uses of each element: the bytes, and the members that hold them. */
#pragma once

#include "analysis/latency/streams.h"
#include "mem/byte_use.h"

/* The struct that a stream visits. `size` is 0 if none is known. */
struct mp_element {
    Dwarf_Die type;
    uint64_t size;
    uint64_t before;  /* the offset of the stream's main access in it */
    bool in_array;    /* that access goes to an array in it */
    const char *name; /* of the access, if only the stride led to the type; else NULL */
};

/* `data` is the name of the sample. */
struct mp_element mp_element_of(const struct mp_kept_sample *sample,
                                const struct mp_data_name *data);

/*
 * A compiler often steps a pointer of its own, which has no type. The block is then taken for an
 * array of the one struct in scope whose size is the stride, if the access starts at a member.
 */
struct mp_element mp_element_by_stride(struct mp_resolver *resolver,
                                       const struct mp_kept_sample *sample,
                                       const struct mp_data_name *data, uint64_t stride);

/*
 * Adds the accesses that lie within `reach` bytes of the site's own: from the code, and from
 * the walks. Returns false if there may be more.
 */
bool mp_find_pieces(struct mp_resolver *resolver, const struct mp_stream_site *site,
                    const struct mp_loop *loop, const mp_walk_list *walks, uint64_t reach,
                    mp_pieces *pieces);

/*
 * Widens pieces that lie in one element to whole members, and lists the names of those. An array
 * counts as one member. The resolver owns the names.
 */
void mp_widen_to_members(struct mp_resolver *resolver, const struct mp_element *element,
                         mp_pieces *pieces, mp_texts *names);

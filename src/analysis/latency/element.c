#include "analysis/latency/element.h"

#include "mem/steps.h"
#include "symbols/dwarf/type_search.h"

enum { MOST_MEMBERS = 256 };

struct mp_element mp_element_of(const struct mp_kept_sample *sample,
                                const struct mp_data_name *data)
{
    struct mp_element element = {0};
    uint64_t start;
    if (!sample->exact || !mp_data_name_element(data, &element.type, &start))
        return element;
    element.before = sample->access.address - start;
    element.size = element.before < mp_type_size(&element.type) ? mp_type_size(&element.type) : 0;
    mp_array_each (part, data->path.parts, data->path.count)
        element.in_array |= part->element && part->size < element.size;
    return element;
}

struct mp_element mp_element_by_stride(struct mp_resolver *resolver,
                                       const struct mp_kept_sample *sample,
                                       const struct mp_data_name *data, uint64_t stride)
{
    struct mp_strings *strings = &resolver->machine.search.strings;
    const struct mp_site *site = mp_site_at(&resolver->sites, sample->access.site);
    struct mp_element element = {.size = stride,
                                 .before = (sample->access.address - data->start) % stride};
    struct mp_path path;
    uint64_t address;
    const char *variable;
    if (!sample->exact || data->size / 2 < stride || !mp_site_address(site, &address) ||
        !mp_pointer_in_scope(site->binary, address, stride, &element.type, &variable))
        return (struct mp_element){0};
    mp_type_path(strings, &element.type, element.before, 0, false, &path);
    if (!path.count || path.parts[path.count - 1].offset != element.before)
        return (struct mp_element){0};
    mp_array_each (part, path.parts, path.count)
        element.in_array |= part->element;
    element.name = mp_resolver_text(resolver, "%s[*]%s",
                                    variable ? variable : mp_type_name(strings, &element.type),
                                    mp_path_text(strings, &path));
    return element;
}

static bool add_from_code(struct mp_resolver *resolver, const struct mp_stream_site *site,
                          const struct mp_loop *loop, uint64_t reach, mp_pieces *pieces)
{
    const struct mp_surroundings *around =
        mp_site_surroundings(&resolver->sites, (uint32_t)site->site);
    bool complete = around->size && loop->piece_count <= MP_LAP_PIECES;
    mp_array_each (piece, loop->pieces, MP_MIN(loop->piece_count, MP_LAP_PIECES)) {
        if (mp_step_length((uint64_t)piece->offset) >= reach)
            continue;
        complete &= piece->size != 0;
        mp_vec_push(pieces, {piece->offset, MP_MAX(piece->size, 1)});
    }
    /* These are the bytes of a branch that the shortest lap leaves out. */
    for (int i = 0; i < 2 * MP_NEIGHBOURHOOD; i++) {
        bool known = !(around->accessed >> i & 1);
        mp_vec_each (piece, pieces)
            known |= (uint64_t)(i - MP_NEIGHBOURHOOD - piece->offset) < piece->size;
        if (!known)
            mp_vec_push(pieces, {i - MP_NEIGHBOURHOOD, 1});
    }
    return complete;
}

bool mp_find_pieces(struct mp_resolver *resolver, const struct mp_stream_site *site,
                    const struct mp_loop *loop, const mp_walk_list *walks, uint64_t reach,
                    mp_pieces *pieces)
{
    bool complete = add_from_code(resolver, site, loop, reach, pieces) || walks->count;
    mp_vec_each (each, walks) {
        const struct mp_walk *walk = *each;
        complete &= walk->head.size && walk->companion_count < MP_MAX_COMPANIONS;
        mp_vec_push(pieces, {0, MP_MAX(walk->head.size, 1)});
        mp_array_each (companion, walk->companions, walk->companion_count) {
            const uint64_t distance = companion->first - walk->head.addresses[0];
            if (!mp_keeps_pace(walk, companion) || mp_step_length(distance) >= reach)
                continue;
            complete &= companion->size != 0;
            mp_vec_push(pieces, {(int64_t)distance, MP_MAX(companion->size, 1)});
        }
    }
    return complete;
}

/* Finds the member at an offset, and gives its name; NULL in a hole. */
static const char *member_at(struct mp_strings *strings, Dwarf_Die type, uint64_t offset,
                             struct mp_part *member)
{
    struct mp_path path;
    size_t count = 0;
    mp_type_path(strings, &type, offset, 1, false, &path);
    while (count < path.count && !path.parts[count].element)
        count++;
    path.count = count;
    const char *name = mp_path_text(strings, &path);
    if (!*name)
        return NULL;
    *member = path.parts[count - 1];
    /* A path ends at one of the user's structs only in its padding, or in a union. */
    if (mp_type_is_users(&member->type) && member->size > sizeof(uint64_t))
        return NULL;
    return name + 1;
}

void mp_widen_to_members(struct mp_resolver *resolver, const struct mp_element *element,
                         mp_pieces *pieces, mp_texts *names)
{
    mp_pieces_join(pieces);
    uint64_t next = 0;
    size_t looked = 0;
    for (size_t i = 0, count = pieces->count; i < count; i++) {
        const uint64_t start = (uint64_t)pieces->at[i].offset + element->before,
                       end = start + pieces->at[i].size;
        for (next = MP_MAX(next, start); next < end && looked++ < MOST_MEMBERS; next++) {
            struct mp_part member;
            const char *name =
                member_at(&resolver->machine.search.strings, element->type, next, &member);
            if (!name || member.offset + member.size <= next)
                continue;
            mp_vec_push(names, name);
            mp_vec_push(pieces, {(int64_t)(member.offset - element->before), member.size});
            next = member.offset + member.size - 1;
        }
    }
}

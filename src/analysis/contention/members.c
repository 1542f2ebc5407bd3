#include "analysis/contention/members.h"

#include "analysis/contention/usage.h"

enum { MAX_MEMBERS = 256 };

static void add_users(const struct mp_named_line *line, struct mp_member *member, uint64_t address,
                      struct mp_arena *arena)
{
    member->readers = mp_arena_alloc(arena, (line->finding->access_count + 1) * sizeof(uint32_t));
    member->writers = mp_arena_alloc(arena, (line->finding->access_count + 1) * sizeof(uint32_t));
    for (size_t i = 0; i < line->finding->access_count; i++) {
        const struct mp_access *access = &line->finding->accesses[i];
        uint32_t *slot = access->op & MP_OP_STORE ? member->writers : member->readers;
        while (*slot && *slot != access->tid)
            slot++;
        if (!mp_checks_nil(line, i) && access->address < address + member->size &&
            access->address + MP_MAX(access->size, 1) > address)
            *slot = access->tid;
    }
}

static int by_offset(const void *left, const void *right)
{
    const struct mp_member *a = left, *b = right;
    return a->offset != b->offset ? MP_COMPARE(a->offset, b->offset) : MP_COMPARE(a->size, b->size);
}

void mp_list_members(const struct mp_named_line *line, size_t index, struct mp_arena *arena)
{
    struct mp_strings *strings = &line->resolver->machine.search.strings;
    struct mp_layout_of *layout = &line->finding->layout;
    uint64_t offset, address = line->finding->accesses[index].address;
    Dwarf_Die type;
    if (!mp_data_name_record(&line->data[index], address, &type, &offset) ||
        !mp_type_is_users(&type) || line->finding->span)
        return;
    *layout =
        (struct mp_layout_of){mp_type_name(strings, &type), mp_declared_at(strings, &type, true),
                              address - offset, mp_type_size(&type)};
    for (struct mp_part part = {0};
         layout->count < MAX_MEMBERS && mp_type_next_member(&type, &part);)
        layout->count++;
    layout->members = mp_arena_alloc(arena, layout->count * sizeof(*layout->members));
    struct mp_part part = {0};
    for (size_t i = 0; i < layout->count && mp_type_next_member(&type, &part); i++) {
        layout->members[i] = (struct mp_member){part.name, mp_type_name(strings, &part.type),
                                                part.offset, part.size};
        add_users(line, &layout->members[i], layout->address + part.offset, arena);
    }
    /* Rust lists members as they are declared, and lays them out as it likes. */
    if (mp_language_of(&type)->id == MP_RUST && layout->count)
        qsort(layout->members, layout->count, sizeof(*layout->members), by_offset);
}

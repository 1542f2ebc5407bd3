#include "symbols/dwarf/paths.h"

#include "base/file.h"

#include <dwarf.h>
#include <inttypes.h>

enum { MAX_NESTING = 8 };

/* The state of mp_type_path(): the access that it looks for, and the path so far. */
struct descent {
    struct mp_strings *strings;
    uint64_t offset, size;
    bool inside;
    struct mp_path *path;
    unsigned *steps;
};

static int peel(Dwarf_Die *type, Dwarf_Die *plain)
{
    return dwarf_peel_type(type, plain) == 0 ? dwarf_tag(plain) : 0;
}

static enum mp_member_kind kind_of(Dwarf_Die *record, const char *member)
{
    Dwarf_Die plain;
    const char *name = peel(record, &plain) ? dwarf_diename(&plain) : NULL;
    const struct mp_language *language = mp_language_of(record);
    return member ? language->member_kind(name ? name : "", member) : MP_MEMBER_NAMED;
}

static bool descend(const struct descent *descent, Dwarf_Die *type, uint64_t start);

static bool enter(const struct descent *descent, struct mp_part part)
{
    Dwarf_Die stored;
    if (part.kind == MP_MEMBER_PAYLOAD && mp_type_traits(&part.type) & MP_TRAIT_STORAGE &&
        mp_type_argument(&part.type, &stored) && mp_type_size(&stored) == part.size)
        part.type = stored;
    descent->path->parts[descent->path->count++] = part;
    return descend(descent, &part.type, part.offset);
}

static bool descend_array(const struct descent *descent, Dwarf_Die *array, uint64_t start)
{
    struct mp_part part = {.element = true, .owner = *array, .offset = start};
    uint64_t counts[MAX_NESTING];
    size_t rank = 0;
    Dwarf_Die subrange;
    for (int more = dwarf_child(array, &subrange); more == 0 && rank < MAX_NESTING;
         more = dwarf_siblingof(&subrange, &subrange))
        counts[rank++] = mp_dimension(&subrange);
    if (!rank || !mp_type_of(array, &part.type) || descent->path->count + rank >= MP_MAX_PARTS)
        return false;
    for (size_t i = 0; i < rank; i++) {
        part.size = mp_type_size(&part.type);
        for (size_t inner = i + 1; inner < rank; inner++)
            part.size *= counts[inner];
        if (!part.size)
            return false;
        part.index = (descent->offset - part.offset) / part.size;
        part.offset += part.index * part.size;
        descent->path->parts[descent->path->count++] = part;
    }
    return descend(descent, &part.type, part.offset);
}

static bool has_members(Dwarf_Die *type, unsigned depth)
{
    for (struct mp_part part = {0}; depth < MAX_NESTING && mp_type_next_member(type, &part);)
        if (dwarf_tag(&part.member) == DW_TAG_member || has_members(&part.type, depth + 1))
            return true;
    return false;
}

/* The bit-fields in the accessed bytes are given one name, such as "{ready,done}". */
static bool enter_bit_fields(const struct descent *descent, Dwarf_Die *record, uint64_t start,
                             struct mp_part first)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const char *names = NULL;
    size_t count = 0;
    for (struct mp_part part = {0}; mp_type_next_member(record, &part);)
        if (part.name && dwarf_hasattr(&part.member, DW_AT_bit_size) &&
            start + part.offset + part.size > descent->offset &&
            start + part.offset < descent->offset + MP_MAX(descent->size, 1))
            names = count++ ? mp_arena_format(&arena, "%s,%s", names, part.name) : part.name;
    if (count > 1)
        first.name = mp_intern(descent->strings, mp_arena_format(&arena, "{%s}", names));
    descent->path->parts[descent->path->count++] = first;
    return true;
}

static bool is_last(Dwarf_Die *record, struct mp_part member)
{
    return mp_language_of(record)->id <= MP_CPP && !mp_type_next_member(record, &member);
}

/* Where members overlap, as in a union, one is chosen only if no other fits the access exactly. */
static bool descend_record(const struct descent *descent, Dwarf_Die *record, uint64_t start)
{
    struct mp_path *path = descent->path, chosen = *path, fitting = *path;
    size_t before = path->count, holders = 0, fits = 0;
    bool whole = false;
    for (struct mp_part next = {0};
         ++*descent->steps < 100000 && mp_type_next_member(record, &next);) {
        struct mp_part part = next;
        part.offset += start;
        bool open_ended = !part.size && mp_type_is_array(&part.type) &&
                          descent->offset >= part.offset && is_last(record, next);
        if ((descent->offset - part.offset >= part.size && !open_ended) ||
            (mp_type_is_record(&part.type) && part.size == 1 && !has_members(&part.type, 0)))
            continue;
        path->count = before;
        if (dwarf_hasattr(&part.member, DW_AT_bit_size))
            return enter_bit_fields(descent, record, start, part);
        part.kind = kind_of(record, part.name);
        if (part.kind == MP_MEMBER_INNARDS && !descent->inside)
            return descent->offset == start && descent->size == mp_type_size(record);
        part.name = part.kind == MP_MEMBER_NAMED ? part.name : NULL;
        part.name = part.name && mp_starts_with(part.name, "_vptr") ? "(vptr)" : part.name;
        bool exact = enter(descent, part);
        if (!part.name && path->count == before + 1 && !descent->inside &&
            part.kind <= MP_MEMBER_CONTENTS) {
            whole |= exact && part.kind == MP_MEMBER_CONTENTS;
            continue; /* a base or a wrapper that has nothing to name here, or only padding */
        }
        holders++;
        chosen = *path;
        if (exact && !fits++)
            fitting = *path;
    }
    path->count = before;
    if (holders == 1 || fits == 1)
        *path = holders == 1 ? chosen : fitting;
    return fits == 1 || whole;
}

/* Extends the path into `type`. Returns whether it ends on exactly the bytes that were accessed. */
static bool descend(const struct descent *descent, Dwarf_Die *type, uint64_t start)
{
    Dwarf_Die plain;
    int tag = peel(type, &plain);
    if (descent->path->count + 1 >= MP_MAX_PARTS)
        return false;
    if (tag == DW_TAG_array_type && !dwarf_hasattr(&plain, DW_AT_GNU_vector))
        return descend_array(descent, &plain, start);
    if (mp_type_is_record(type))
        return descend_record(descent, type, start);
    return descent->offset == start && descent->size == mp_type_size(type);
}

void mp_type_path(struct mp_strings *strings, Dwarf_Die *type, uint64_t offset, uint64_t size,
                  bool inside, struct mp_path *path)
{
    unsigned steps = 0;
    path->count = 0;
    descend(&(struct descent){strings, offset, size, inside, path, &steps}, type, 0);
}

const char *mp_path_text(struct mp_strings *strings, const struct mp_path *path)
{
    MP_AUTOVEC mp_bytes text = {0};
    for (const struct mp_part *part = path->parts; part < path->parts + path->count; part++) {
        MP_AUTOFREE char *step =
            part->enumerator ? mp_format("[%s]", part->enumerator)
            : part->element  ? mp_format("[%" PRIu64 "]", part->index)
                             : mp_format(part->name ? ".%s" : "%s", part->name ? part->name : "");
        mp_put(&text, step, strlen(step));
    }
    mp_put_zeros(&text, 1);
    return mp_intern(strings, (const char *)text.at);
}

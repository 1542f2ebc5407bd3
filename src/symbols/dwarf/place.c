#include "symbols/dwarf/place.h"

#include "base/file.h"
#include "symbols/dwarf/variables.h"

#include <dwarf.h>

/* Compilers pass a lambda's or an OpenMP region's variables in a struct that has no name. */
static bool is_closure(Dwarf_Die *variable, Dwarf_Die *type)
{
    Dwarf_Die record;
    if (!mp_type_pointee(type, &record))
        record = *type;
    return mp_type_traits(&record) & MP_TRAIT_CLOSURE ||
           (mp_type_is_unnamed(&record) && dwarf_hasattr_integrate(variable, DW_AT_artificial));
}

struct mp_place mp_place_of_variable(struct mp_strings *strings, Dwarf_Die *variable,
                                     Dwarf_Die *type, uint64_t offset, bool is_users)
{
    const char *name = dwarf_diename(variable);
    struct mp_place place = {*type, offset, .direct = true, .closure = is_closure(variable, type)};
    /* Go calls a variable that has moved to the heap "&name", and a result "~r0". */
    if (name && is_users && !place.closure && !strchr("~.", *name) && !mp_starts_with(name, "__")) {
        place.name = mp_intern(strings, name + (*name == '&'));
        place.reference = *name == '&';
        place.declaration = *variable;
    }
    return place;
}

/* GCC calls a captured variable "__name". Rust calls it "_ref__name", and a member of it "a__b". */
static const char *captured_name(struct mp_strings *strings, const char *member)
{
    member += mp_starts_with(member, "_ref__") ? 6 : mp_starts_with(member, "__") ? 2 : 0;
    const char *split = strstr(member, "__");
    return split ? mp_intern_format(strings, "%.*s.%s", (int)(split - member), member, split + 2)
                 : mp_intern(strings, member);
}

void mp_place_open_closure(struct mp_strings *strings, struct mp_place *place)
{
    if (!place->closure || !mp_type_is_record(&place->type))
        return;
    for (struct mp_part part = {0}; mp_type_next_member(&place->type, &part);) {
        if (part.name && place->offset - part.offset < part.size) {
            *place = (struct mp_place){part.type,      place->offset - part.offset,
                                       place->indexed, place->stride,
                                       .direct = true, .name = captured_name(strings, part.name)};
            return;
        }
    }
}

const char *mp_place_text(struct mp_strings *strings, const struct mp_place *place,
                          const struct mp_path *path)
{
    Dwarf_Die type = place->type;
    const char *steps = mp_path_text(strings, path), *name = place->name;
    if (!name && *steps == '.' && mp_type_is_unnamed(&type))
        return mp_intern(strings, steps + 1);
    if (!name) {
        name = mp_type_name(strings, &type);
        name += mp_starts_with(name, "struct ") ? 7 : 0;
        return mp_intern_format(strings, place->element ? "%s[*]%s" : "%s%s", name, steps);
    }
    if (place->direct || (place->reference && !place->element))
        return mp_intern_format(strings, "%s%s", name, steps);
    if (*name == '*')
        name = mp_intern_format(strings, "(%s)", name);
    if (place->indexed || place->element)
        return mp_intern_format(strings, "%s[*]%s", name, steps);
    if (*steps == '.')
        return mp_intern_format(strings, "%s%s%s", name, mp_language_of(&type)->arrow, steps + 1);
    return mp_intern_format(strings,
                            !*steps                              ? "*%s%s"
                            : mp_language_of(&type)->id > MP_CPP ? "%s%s"
                                                                 : "(*%s)%s",
                            name, steps);
}

struct mp_place mp_place_enter(struct mp_strings *strings, const struct mp_place *place,
                               const struct mp_path *path, size_t count)
{
    if (!count)
        return *place;
    struct mp_path head = *path;
    head.count = count;
    const struct mp_part *last = &path->parts[count - 1];
    struct mp_place inner = {
        last->type,     place->offset - last->offset,      place->indexed,       place->stride,
        .direct = true, .declaration = place->declaration, .owner = place->owner};
    Dwarf_Die type = place->type;
    if (place->name || mp_type_is_users(&type))
        inner.name = mp_place_text(strings, place, &head);
    if (inner.name && mp_starts_with(inner.name, "this->"))
        inner.name = mp_intern(strings, inner.name + strlen("this->"));
    mp_array_each (part, path->parts, count) {
        inner.declaration = part->name ? part->member : inner.declaration;
        inner.owner = part->name ? part->owner : inner.owner;
    }
    return inner;
}

/* Looks for a vector or a slice among the parts that a library hides, which begin at `shown`. */
static void find_sequence(struct mp_place *place, struct mp_path *path, size_t shown,
                          struct mp_place *out)
{
    for (size_t i = shown; i < path->count && !out->element; i++) {
        Dwarf_Die *type = i ? &path->parts[i - 1].type : &place->type, element;
        /* A shared_ptr to an array has another pointer, to its counts. */
        if (mp_type_element(type, &element) &&
            (mp_type_traits(type) & MP_TRAIT_ERASED || mp_types_match(&element, &out->type))) {
            out->type = element;
            out->element = out->indexed = true;
        }
    }
}

/* OpenMP passes a large variable by its address. The region's own entry for it tells. */
static void match_capture(struct mp_scopes *scopes, struct mp_place *out)
{
    struct mp_variable variable;
    if (!mp_find_named_local(scopes, out->name, &variable))
        return;
    out->declaration = variable.die;
    out->direct = !out->element && mp_types_match(&variable.type, &out->type);
}

bool mp_place_dereference(struct mp_strings *strings, struct mp_scopes *scopes,
                          struct mp_place place, struct mp_place *out)
{
    const bool captured = place.closure && mp_type_is_record(&place.type);
    mp_place_open_closure(strings, &place);
    struct mp_path path;
    if (place.offset >= mp_type_size(&place.type))
        return false;
    mp_type_path(strings, &place.type, place.offset, 8, true, &path);
    struct mp_part *last = mp_path_end(&path);
    Dwarf_Die *pointer = last ? &last->type : &place.type, plain;
    *out = (struct mp_place){0};
    if ((last ? last->offset : 0) != place.offset || !mp_type_pointee(pointer, &out->type))
        return false;
    /* The target of a smart pointer or a vector takes the name of that object, as in the source. */
    size_t shown = path.count;
    while (shown && !path.parts[shown - 1].element && !path.parts[shown - 1].name)
        shown--;
    /* With a run-time index, the member that holds the pointer is unknown. */
    if (place.indexed && !place.element && place.direct && shown == path.count && last &&
        !last->element)
        return false;
    find_sequence(&place, &path, shown, out);
    out->closure = place.closure || mp_type_traits(&out->type) & MP_TRAIT_CLOSURE;
    out->reference =
        (place.reference && place.direct && !last) ||
        (dwarf_peel_type(pointer, &plain) == 0 && dwarf_tag(&plain) != DW_TAG_pointer_type);
    if (place.indexed || out->closure || (!place.direct && !place.reference && !last))
        return true;
    /* A hash table's buckets are not its elements. */
    Dwarf_Die next;
    if (shown < path.count && !out->element && mp_type_pointee(&out->type, &next))
        return true;
    const struct mp_place holder = mp_place_enter(strings, &place, &path, shown);
    out->name = holder.name;
    out->declaration = holder.declaration;
    out->owner = holder.owner;
    if (captured && !shown && out->name)
        match_capture(scopes, out);
    return true;
}

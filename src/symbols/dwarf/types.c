#include "symbols/dwarf/types.h"

#include "base/file.h"
#include "symbols/languages/language.h"

#include <dwarf.h>
#include <inttypes.h>

enum { MAX_NESTING = 8 };

static uint64_t number_of(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number
                                                                                      : fallback;
}

bool mp_type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type))
        return false;
    dwarf_formref_die(dwarf_attr(type, DW_AT_signature, &attribute), type);
    return true;
}

static int peel(Dwarf_Die *type, Dwarf_Die *plain)
{
    return dwarf_peel_type(type, plain) == 0 ? dwarf_tag(plain) : 0;
}

bool mp_type_pointee(Dwarf_Die *pointer, Dwarf_Die *pointee)
{
    Dwarf_Die plain;
    int tag = peel(pointer, &plain);
    return (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
            tag == DW_TAG_rvalue_reference_type) &&
           mp_type_of(&plain, pointee) && mp_type_size(pointee);
}

bool mp_allocated_type(Dwarf_Die *function, Dwarf_Die *type)
{
    Dwarf_Die result, declaration = *function, child;
    Dwarf_Attribute link;
    if (mp_type_of(function, &result) && mp_type_pointee(&result, type))
        return true;
    for (int hops = 0; hops < 3; hops++) {
        for (int more = dwarf_child(&declaration, &child); more == 0;
             more = dwarf_siblingof(&child, &child))
            if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
                return mp_type_of(&child, type) && mp_type_is_record(type);
        if (!dwarf_formref_die(dwarf_attr(&declaration, DW_AT_abstract_origin, &link),
                               &declaration) &&
            !dwarf_formref_die(dwarf_attr(&declaration, DW_AT_specification, &link), &declaration))
            break;
    }
    return false;
}

uint64_t mp_type_size(Dwarf_Die *type)
{
    Dwarf_Word size;
    Dwarf_Die plain, target;
    /* Compilers state no size for a pointer to a member. One to a method has an adjustment too. */
    if (peel(type, &plain) == DW_TAG_ptr_to_member_type)
        return mp_type_of(&plain, &target) && peel(&target, &plain) == DW_TAG_subroutine_type ? 16
                                                                                              : 8;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

bool mp_type_is_record(Dwarf_Die *type)
{
    Dwarf_Die plain;
    int tag = peel(type, &plain);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static uint64_t dimension(Dwarf_Die *subrange)
{
    return number_of(subrange, DW_AT_count, number_of(subrange, DW_AT_upper_bound, UINT64_MAX) + 1);
}

static const char *type_name(struct mp_arena *arena, Dwarf_Die *type, unsigned depth)
{
    const char *name = dwarf_diename(type);
    int tag = dwarf_tag(type);
    Dwarf_Die inner;
    Dwarf_Die unit;
    int language = dwarf_srclang(dwarf_diecu(type, &unit, NULL, NULL));
    bool c = language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
             language == DW_LANG_C11;
    if ((c || !name) && (tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
                         tag == DW_TAG_enumeration_type))
        return mp_arena_format(arena, "%s %s",
                               tag == DW_TAG_union_type       ? "union"
                               : tag == DW_TAG_structure_type ? "struct"
                                                              : "enum",
                               name ? name : "{...}");
    if (name || depth > MAX_NESTING)
        return name ? name : "?";
    name = mp_type_of(type, &inner) ? type_name(arena, &inner, depth + 1) : "void";
    if (tag == DW_TAG_subroutine_type || tag == DW_TAG_ptr_to_member_type)
        return mp_arena_format(arena, "%s %s", name, tag == DW_TAG_subroutine_type ? "()" : "::*");
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type)
        return mp_arena_format(arena, "%s %c", name, tag == DW_TAG_pointer_type ? '*' : '&');
    for (int more = tag == DW_TAG_array_type ? dwarf_child(type, &inner) : 1; more == 0;
         more = dwarf_siblingof(&inner, &inner))
        name = mp_arena_format(arena, dimension(&inner) ? "%s[%" PRIu64 "]" : "%s[]", name,
                               dimension(&inner));
    return name;
}

const char *mp_type_name(struct mp_strings *strings, Dwarf_Die *type)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    return mp_intern(strings, type_name(&arena, type, 0));
}

/* Not dwarf_decl_file(): it takes file 0 to mean none, but in DWARF 5 that is the main file. */
const char *mp_declared_at(struct mp_strings *strings, Dwarf_Die *die, bool user_only)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    uint64_t line = number_of(die, DW_AT_decl_line, 0);
    if (!line ||
        dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    const char *file = dwarf_filesrc(files, index, NULL, NULL);
    if (!file || (user_only && mp_is_system_source(file)))
        return NULL;
    MP_AUTOFREE char *text = mp_format("%s:%" PRIu64, mp_basename(file), line);
    return mp_intern(strings, text);
}

/* Fills in a member's offset, size and name. A bit-field gets the bytes that its bits lie in. */
static void place_member(Dwarf_Die *record, struct mp_part *part)
{
    Dwarf_Die *member = &part->member;
    uint64_t bits = number_of(member, DW_AT_bit_size, 0);
    part->offset = number_of(member, DW_AT_data_member_location, 0);
    part->size = mp_type_size(&part->type);
    if (bits) {
        uint64_t from_top = number_of(member, DW_AT_bit_offset, 0) + bits;
        uint64_t first = number_of(
            member, DW_AT_data_bit_offset,
            8 * (part->offset + number_of(member, DW_AT_byte_size, part->size)) - from_top);
        part->offset = first / 8;
        part->size = (first + bits + 7) / 8 - part->offset;
    }
    part->name = dwarf_tag(member) == DW_TAG_member ? dwarf_diename(member) : NULL;
    part->owner = *record;
}

bool mp_type_next_member(Dwarf_Die *record, struct mp_part *part)
{
    Dwarf_Die plain, *member = &part->member;
    peel(record, &plain);
    for (int more = member->addr ? dwarf_siblingof(member, member) : dwarf_child(&plain, member);
         more == 0; more = dwarf_siblingof(member, member)) {
        int tag = dwarf_tag(member);
        /*
         * Skip static members, which take no room, and virtual bases, whose offset is known only at
         * run time.
         */
        if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
            !dwarf_hasattr(member, DW_AT_declaration) && !dwarf_hasattr(member, DW_AT_virtuality) &&
            mp_type_of(member, &part->type)) {
            place_member(record, part);
            return true;
        }
    }
    return false;
}

size_t mp_type_strip_arrays(Dwarf_Die *type)
{
    Dwarf_Die plain, subrange;
    size_t rank = 0;
    for (int depth = 0;
         depth < MAX_NESTING && peel(type, &plain) == DW_TAG_array_type && mp_type_of(&plain, type);
         depth++)
        for (int more = dwarf_child(&plain, &subrange); more == 0;
             more = dwarf_siblingof(&subrange, &subrange))
            rank++;
    return rank;
}

bool mp_type_is_open_ended(Dwarf_Die *record)
{
    struct mp_part last = {.type = *record};
    for (int depth = 0; depth < MAX_NESTING && mp_type_is_record(&last.type); depth++) {
        Dwarf_Die owner = last.type;
        for (struct mp_part part = {0}; mp_type_next_member(&owner, &part);)
            last = part;
    }
    return last.member.addr && mp_type_strip_arrays(&last.type) &&
           last.size <= mp_type_size(&last.type);
}

/* The state of mp_type_path(): the access that it looks for, and the path so far. */
struct descent {
    struct mp_strings *strings;
    uint64_t offset, size;
    bool inside;
    struct mp_path *path;
    unsigned *steps;
};

static bool is_reserved(const char *name)
{
    return name && name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
}

static bool is_wrapper(Dwarf_Die *record)
{
    const char *name = dwarf_diename(record);
    return name && (mp_starts_with(name, "UnsafeCell<") || mp_starts_with(name, "AtomicU") ||
                    mp_starts_with(name, "AtomicI") || mp_starts_with(name, "AtomicBool") ||
                    mp_starts_with(name, "AtomicPtr<") || mp_starts_with(name, "Atomic<"));
}

static bool descend(const struct descent *descent, Dwarf_Die *type, uint64_t start);

static bool enter(const struct descent *descent, struct mp_part part)
{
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
        counts[rank++] = dimension(&subrange);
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

/* Where members overlap, as in a union, one is chosen only if no other fits the access exactly. */
static bool descend_record(const struct descent *descent, Dwarf_Die *record, uint64_t start)
{
    struct mp_path *path = descent->path, chosen = *path, fitting = *path;
    size_t before = path->count, holders = 0, fits = 0;
    for (struct mp_part next = {0};
         ++*descent->steps < 100000 && mp_type_next_member(record, &next);) {
        struct mp_part part = next;
        Dwarf_Die plain;
        part.offset += start;
        bool open_ended = !part.size && peel(&part.type, &plain) == DW_TAG_array_type &&
                          descent->offset >= part.offset;
        if ((descent->offset - part.offset >= part.size && !open_ended) ||
            (mp_type_is_record(&part.type) && part.size == 1 && !has_members(&part.type, 0)))
            continue;
        path->count = before;
        if (dwarf_hasattr(&part.member, DW_AT_bit_size))
            return enter_bit_fields(descent, record, start, part);
        bool elements = part.name && (strcmp(part.name, "_M_elems") == 0 ||
                                      strcmp(part.name, "__elems_") == 0); /* of std::array */
        if (is_reserved(part.name) && !elements && !descent->inside)
            return descent->offset == start && descent->size == mp_type_size(record);
        part.name = is_reserved(part.name) ? NULL : part.name;
        bool exact = enter(descent, part);
        if (!part.name && path->count == before + 1 && !descent->inside)
            continue; /* a base that has nothing to name here, or only padding */
        holders++;
        chosen = *path;
        if (exact && !fits++)
            fitting = *path;
    }
    path->count = before;
    if (holders == 1 || fits == 1)
        *path = holders == 1 ? chosen : fitting;
    return fits == 1;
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
    if (mp_type_is_record(type) && !is_wrapper(&plain))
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
            part->element ? mp_format("[%" PRIu64 "]", part->index)
                          : mp_format(part->name ? ".%s" : "%s", part->name ? part->name : "");
        mp_put(&text, step, strlen(step));
    }
    mp_put_zeros(&text, 1);
    return mp_intern(strings, (const char *)text.at);
}

static uint64_t alignment_of(Dwarf_Die *type, unsigned depth)
{
    Dwarf_Die element = *type, plain = *type;
    mp_type_strip_arrays(&element);
    peel(&element, &plain);
    const uint64_t size = mp_type_size(&element),
                   stated = MP_MAX(number_of(type, DW_AT_alignment, 1),
                                   number_of(&plain, DW_AT_alignment, 1));
    uint64_t natural = 1;
    const bool is_pair = number_of(&plain, DW_AT_encoding, 0) == DW_ATE_complex_float ||
                         (dwarf_tag(&plain) == DW_TAG_ptr_to_member_type && size > 8);
    if (!mp_type_is_record(&element))
        natural = MP_MIN((size & -size) >> is_pair, 16);
    else if (depth < MAX_NESTING / 2)
        for (struct mp_part part = {0}; mp_type_next_member(&element, &part) && natural < 16;) {
            const uint64_t inner = alignment_of(&part.type, depth + 1);
            natural = MP_MAX(natural, inner);
        }
    else
        natural = sizeof(uint64_t);
    /* A packed struct is less aligned than its members would be. */
    return MP_MAX(stated, size ? MP_MIN(natural, size & -size) : natural);
}

uint64_t mp_member_alignment(struct mp_part *member)
{
    const uint64_t stated = number_of(&member->member, DW_AT_alignment, 1),
                   own = alignment_of(&member->type, 0), wanted = MP_MAX(MP_MAX(stated, own), 1);
    return wanted & -wanted;
}

static bool has_virtual_base(Dwarf_Die *record, unsigned depth)
{
    Dwarf_Die plain, child, base;
    for (int more = depth < MAX_NESTING && peel(record, &plain) ? dwarf_child(&plain, &child) : 1;
         more == 0; more = dwarf_siblingof(&child, &child))
        if (dwarf_tag(&child) == DW_TAG_inheritance &&
            (dwarf_hasattr(&child, DW_AT_virtuality) ||
             (mp_type_of(&child, &base) && has_virtual_base(&base, depth + 1))))
            return true;
    return false;
}

bool mp_type_has_virtual_base(Dwarf_Die *record)
{
    return has_virtual_base(record, 0);
}

uint64_t mp_member_bits(struct mp_part *member)
{
    return number_of(&member->member, DW_AT_bit_size, 0);
}

#include "symbols/dwarf/types.h"

#include "base/file.h"

#include <ctype.h>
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

bool mp_next_declaration(Dwarf_Die *die)
{
    Dwarf_Attribute link;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &link), die) ||
           dwarf_formref_die(dwarf_attr(die, DW_AT_specification, &link), die);
}

bool mp_type_argument(Dwarf_Die *template, Dwarf_Die *argument)
{
    Dwarf_Die declaration, child;
    int hops = 0;
    peel(template, &declaration);
    do {
        for (int more = dwarf_child(&declaration, &child); more == 0;
             more = dwarf_siblingof(&child, &child)) {
            if (dwarf_tag(&child) != DW_TAG_template_type_parameter)
                continue;
            /* Rust's functions that work on bytes are generic over the allocator alone. */
            const char *name = dwarf_diename(&child);
            return !(name && strcmp(name, "A") == 0) && mp_type_of(&child, argument);
        }
    } while (++hops < 3 && mp_next_declaration(&declaration));
    return false;
}

const struct mp_language *mp_language_of(Dwarf_Die *die)
{
    Dwarf_Die unit;
    return mp_language_of_code(dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL)));
}

unsigned mp_type_traits(Dwarf_Die *type)
{
    const struct mp_language *language = mp_language_of(type);
    unsigned traits = 0;
    Dwarf_Die layer = *type;
    for (int depth = 0; depth < MAX_NESTING; depth++) {
        const char *name = dwarf_diename(&layer);
        const int tag = dwarf_tag(&layer);
        traits |= name ? language->type_traits(name) : 0;
        if ((tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
             tag != DW_TAG_atomic_type) ||
            !mp_type_of(&layer, &layer))
            break;
    }
    return traits;
}

bool mp_type_element(Dwarf_Die *sequence, Dwarf_Die *element)
{
    if (!(mp_type_traits(sequence) & MP_TRAIT_SEQUENCE))
        return false;
    /* A slice has no type argument, and starts with its pointer. */
    struct mp_part first = {0};
    if (!mp_type_argument(sequence, element))
        return mp_type_next_member(sequence, &first) && mp_type_pointee(&first.type, element);
    if (!mp_type_size(element))
        mp_type_strip_arrays(element);
    return mp_type_size(element) || mp_type_is_record(element);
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

bool mp_type_is_array(Dwarf_Die *type)
{
    Dwarf_Die plain;
    return peel(type, &plain) == DW_TAG_array_type;
}

bool mp_type_is_unnamed(Dwarf_Die *type)
{
    Dwarf_Die layer = *type;
    for (int depth = 0; depth < MAX_NESTING && !dwarf_diename(&layer); depth++)
        if (!mp_type_of(&layer, &layer))
            return mp_type_is_record(&layer);
    return false;
}

uint64_t mp_dimension(Dwarf_Die *subrange)
{
    return number_of(subrange, DW_AT_count, number_of(subrange, DW_AT_upper_bound, UINT64_MAX) + 1);
}

static const char *type_name(struct mp_arena *arena, Dwarf_Die *type, unsigned depth)
{
    const char *name = dwarf_diename(type);
    int tag = dwarf_tag(type);
    Dwarf_Die inner;
    const char *keyword = tag == DW_TAG_union_type         ? "union"
                          : tag == DW_TAG_structure_type   ? "struct"
                          : tag == DW_TAG_class_type       ? "class"
                          : tag == DW_TAG_enumeration_type ? "enum"
                                                           : NULL;
    if (keyword && !name)
        return mp_arena_format(arena, "unnamed %s", keyword);
    if (keyword && mp_language_of(type)->tags)
        return mp_arena_format(arena, "%s %s", keyword, name);
    if (name || depth > MAX_NESTING)
        return name ? name : "?";
    name = mp_type_of(type, &inner) ? type_name(arena, &inner, depth + 1) : "void";
    if (tag == DW_TAG_subroutine_type || tag == DW_TAG_ptr_to_member_type)
        return mp_arena_format(arena, "%s %s", name, tag == DW_TAG_subroutine_type ? "()" : "::*");
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type)
        return mp_arena_format(arena, "%s %c", name, tag == DW_TAG_pointer_type ? '*' : '&');
    if (tag == DW_TAG_array_type && mp_language_of(type)->id == MP_RUST &&
        dwarf_child(type, &inner) == 0)
        return mp_arena_format(arena, "[%s; %" PRIu64 "]", name, mp_dimension(&inner));
    for (int more = tag == DW_TAG_array_type ? dwarf_child(type, &inner) : 1; more == 0;
         more = dwarf_siblingof(&inner, &inner))
        name = mp_arena_format(arena, mp_dimension(&inner) ? "%s[%" PRIu64 "]" : "%s[]", name,
                               mp_dimension(&inner));
    return name;
}

const char *mp_type_name(struct mp_strings *strings, Dwarf_Die *type)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    const struct mp_language *language = mp_language_of(type);
    const char *name = type_name(&arena, type, 0);
    if (!language->tidy_type)
        return mp_intern(strings, name);
    char *tidy = mp_arena_text(&arena, name, strlen(name));
    language->tidy_type(tidy);
    return mp_intern(strings, tidy);
}

bool mp_type_completes(Dwarf_Die *definition, Dwarf_Die *declaration)
{
    Dwarf_Die a, b;
    return peel(definition, &a) && peel(declaration, &b) && dwarf_hasattr(&b, DW_AT_declaration) &&
           dwarf_diename(&a) && dwarf_diename(&b) &&
           strcmp(dwarf_diename(&a), dwarf_diename(&b)) == 0;
}

bool mp_types_match(Dwarf_Die *one, Dwarf_Die *other)
{
    Dwarf_Die a, b;
    if (peel(one, &a) != peel(other, &b) || mp_type_size(&a) != mp_type_size(&b))
        return false;
    if (a.addr == b.addr)
        return true;
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    return strcmp(type_name(&arena, &a, 0), type_name(&arena, &b, 0)) == 0 &&
           (dwarf_diename(&a) ||
            number_of(&a, DW_AT_decl_line, 0) == number_of(&b, DW_AT_decl_line, 0));
}

/* Not dwarf_decl_file(): it takes file 0 to mean none, but in DWARF 5 that is the main file. */
static const char *declaring_file(Dwarf_Die *die, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Files *files;
    return dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) == 0 &&
                   dwarf_cu_die(attribute.cu, unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
                   dwarf_getsrcfiles(unit, &files, NULL) == 0
               ? dwarf_filesrc(files, index, NULL, NULL)
               : NULL;
}

struct mp_source_line mp_declaration_of(struct mp_strings *strings, Dwarf_Die *die)
{
    Dwarf_Die unit;
    const unsigned line = (unsigned)number_of(die, DW_AT_decl_line, 0);
    const char *file = line ? declaring_file(die, &unit) : NULL;
    return (struct mp_source_line){file ? mp_source_path(strings, &unit, file) : NULL, line};
}

bool mp_is_library_declaration(Dwarf_Die *die)
{
    Dwarf_Die unit;
    const char *file = declaring_file(die, &unit);
    return file && mp_is_system_source(file);
}

const char *mp_declared_at(struct mp_strings *strings, Dwarf_Die *die, bool user_only)
{
    Dwarf_Die unit;
    const uint64_t line = number_of(die, DW_AT_decl_line, 0);
    const char *file = line ? declaring_file(die, &unit) : NULL;
    if (!file || (user_only && mp_is_system_source(file)))
        return NULL;
    return mp_intern_format(strings, "%s:%" PRIu64, mp_basename(file), line);
}

bool mp_type_is_users(Dwarf_Die *type)
{
    Dwarf_Die plain, unit;
    if (!mp_type_is_record(type) || !peel(type, &plain) ||
        mp_type_traits(&plain) & MP_TRAIT_LIBRARY)
        return false;
    const char *file = declaring_file(&plain, &unit);
    return file ? !mp_is_system_source(file) : mp_language_of(&plain)->id > MP_CPP;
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
    /* Rust's DWARF calls the first member of a tuple "__0". */
    if (part->name && mp_starts_with(part->name, "__") && isdigit((unsigned char)part->name[2]) &&
        mp_language_of(member)->id == MP_RUST)
        part->name += 2;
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
        for (struct mp_part part = {0}; mp_type_next_member(&element, &part);) {
            const uint64_t own = alignment_of(&part.type, depth + 1),
                           inner = MP_MAX(own, mp_stated_alignment(&part.member));
            natural = MP_MAX(natural, inner);
        }
    else
        natural = sizeof(uint64_t);
    /* A packed struct is less aligned than its members would be. */
    return MP_MAX(stated, size ? MP_MIN(natural, size & -size) : natural);
}

uint64_t mp_type_alignment(Dwarf_Die *type)
{
    return alignment_of(type, 0);
}

uint64_t mp_stated_alignment(Dwarf_Die *die)
{
    return number_of(die, DW_AT_alignment, 1);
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

#include "analysis/contention/chooser.h"

static uint64_t whole_lines(const struct mp_chooser *chooser, uint64_t size)
{
    return (size + chooser->line->size - 1) & -chooser->line->size;
}

static bool outgrows_block(const struct mp_chooser *chooser, const struct mp_data_name *data,
                           struct mp_fix *fix)
{
    const struct mp_finding *finding = chooser->line->finding;
    const uint64_t size = fix->element_size ? fix->element_size
                          : fix->outer.addr ? mp_type_size(&fix->outer)
                                            : 0,
                   last = finding->accesses[finding->access_count - 1].address - data->start,
                   padded = whole_lines(chooser, size) +
                            (fix->element_size ? 0 : MP_MAX_FIXES * chooser->line->size);
    return !size || finding->lines > 1 || last / size >= data->size / padded;
}

void mp_add_fix(struct mp_chooser *chooser, size_t index, struct mp_fix fix)
{
    struct mp_fixes *fixes = chooser->fixes;
    const struct mp_data_name *data = &chooser->line->data[index];
    struct mp_site *site =
        mp_site_at(&chooser->line->resolver->sites, chooser->line->finding->accesses[index].site);
    mp_array_each (known, fixes->at, fixes->count)
        if (known->action == fix.action && known->name == fix.name && known->srcline == fix.srcline)
            return;
    fix.use = mp_site_source_line(site);
    fix.origin = data->origin;
    fix.outer = data->typed ? data->root.type : (Dwarf_Die){0};
    fix.inside_block = data->typed && data->typed_start != data->start && !data->in_array;
    fix.mapped = data->mapped;
    fix.block_is_aligned = data->start % chooser->line->size == 0;
    fix.outgrows_block = outgrows_block(chooser, data, &fix);
    fix.binary = data->binary ? data->binary : data->origin ? data->origin->binary : NULL;
    fix.unknown_storage = data->storage == MP_STORAGE_OTHER && !data->variable;
    const char *file =
        data->origin && data->origin->line.path ? data->origin->line.path : fix.use.path;
    fix.language = data->language ? data->language : file ? mp_language_of_file(file) : NULL;
    if (fixes->count < MP_MAX_FIXES)
        fixes->at[fixes->count++] = fix;
}

static const char *site_of(const struct mp_origin *origin)
{
    return origin->srcline ? origin->srcline : origin->call_count ? origin->calls[0] : NULL;
}

/* In C and C++, malloc ignores the alignment of the type. */
static void add_allocation(struct mp_chooser *chooser, size_t index)
{
    struct mp_data_name *data = &chooser->line->data[index];
    if (data->origin && !data->mapped && data->language->id <= MP_CPP &&
        !data->origin->contents.follows_type &&
        !(data->origin->contents.aligned && data->start % chooser->line->size == 0))
        mp_add_fix(chooser, index,
                   (struct mp_fix){MP_ALIGN_ALLOCATION, NULL, site_of(data->origin),
                                   whole_lines(chooser, data->size), .fault = MP_UNALIGNED_BLOCK});
}

bool mp_users_struct(Dwarf_Die *type, Dwarf_Die *own)
{
    *own = *type;
    return mp_type_is_users(own) || (mp_type_traits(type) & MP_TRAIT_LOCK &&
                                     mp_type_argument(type, own) && mp_type_is_users(own));
}

void mp_align_type(struct mp_chooser *chooser, size_t index, struct mp_fix fix)
{
    fix.action = MP_ALIGN_TYPE;
    fix.name = mp_type_name(chooser->strings, &fix.type);
    fix.srcline = mp_declared_at(chooser->strings, &fix.type, true);
    fix.size = whole_lines(chooser, fix.element_size);
    if (mp_type_alignment(&fix.type) < chooser->line->size)
        mp_add_fix(chooser, index, fix);
    add_allocation(chooser, index);
}

void mp_align_block(struct mp_chooser *chooser, size_t index)
{
    struct mp_data_name *data = &chooser->line->data[index];
    const struct mp_class *class = data->origin->class;
    struct mp_fix fix = {MP_ALIGN_ALLOCATION, NULL, site_of(data->origin),
                         whole_lines(chooser, data->size), .element_size = data->size};
    if (class) {
        const bool is_users =
            !class->element_size && !(data->language->type_traits(class->name) & MP_TRAIT_LIBRARY);
        fix.action = is_users ? MP_ALIGN_TYPE : MP_ALIGN_ALLOCATION;
        fix.name = class->name;
        fix.fault = MP_SEPARATE_OBJECTS;
    } else if (data->typed && (data->origin->contents.follows_type || !data->in_array) &&
               mp_users_struct(&data->root.type, &fix.type)) {
        fix.type_srcline = mp_declared_at(chooser->strings, &fix.type, true);
    } else {
        fix.type = (Dwarf_Die){0};
    }
    /* Many elements would each be padded, where only the block's ends are at fault. */
    if (data->in_array && data->size > MP_MAX_FIXES * chooser->line->size) {
        fix.type = (Dwarf_Die){0};
        fix.type_srcline = NULL;
    }
    mp_add_fix(chooser, index, fix);
}

void mp_align_variable(struct mp_chooser *chooser, size_t index)
{
    struct mp_data_name *data = &chooser->line->data[index];
    struct mp_fix fix = {MP_ALIGN_VARIABLE, data->variable, data->declared, chooser->line->size};
    if (data->typed && data->root.declaration.addr) {
        fix.member = data->root.declaration;
        fix.type = data->root.type;
        fix.srcline = mp_declared_at(chooser->strings, &fix.member, false);
        const uint64_t stated = mp_stated_alignment(&fix.member),
                       own = mp_type_alignment(&fix.type);
        if (MP_MAX(stated, own) >= chooser->line->size)
            return;
    }
    if (data->variable)
        mp_add_fix(chooser, index, fix);
}

struct mp_fix mp_array_fix(struct mp_chooser *chooser, struct mp_data_name *data, size_t level)
{
    struct mp_part *parts = data->path.parts;
    struct mp_fix fix = {.type = level ? parts[level - 1].type : data->root.type};
    fix.element_size = level ? parts[level - 1].size : mp_type_size(&fix.type);
    size_t named = level;
    for (; named && !parts[named - 1].name; named--)
        fix.rank += parts[named - 1].element;
    const struct mp_place array = mp_place_enter(chooser->strings, &data->root, &data->path, named);
    if (!named && !array.element && !level)
        return fix;
    fix.array = array.name;
    fix.declaration = array.declaration;
    fix.owner = named ? parts[named - 1].owner : array.owner;
    if (!named && data->origin && data->origin->contents.typed &&
        data->origin->contents.first.name) {
        fix.array = data->origin->contents.first.name;
        fix.declaration = data->origin->contents.first.declaration;
    }
    /* A name such as "rows[*]" has the subscripts that lead to the object. */
    size_t length = fix.array ? strlen(fix.array) : 0;
    for (; length > 3 && memcmp(fix.array + length - 3, "[*]", 3) == 0; length -= 3)
        fix.rank++;
    fix.rank += !named && !array.direct;
    fix.array = fix.array ? mp_intern_n(chooser->strings, fix.array, length) : NULL;
    return fix;
}

/* Whether each thread's loop goes over several elements, all before or after any other's. */
static bool is_in_rows(const struct mp_finding *finding, uint64_t size)
{
    const size_t count = MP_MIN(finding->access_count, MP_MAX_COMPARED);
    const struct mp_access *accesses = finding->accesses;
    bool loops = false;
    for (size_t i = 0; i < count; i++) {
        for (size_t k = i + 1, rivals = 0; k < count; k++) {
            const bool own = accesses[k].tid == accesses[i].tid;
            if (own && rivals)
                return false;
            rivals += !own && accesses[k].op & MP_OP_STORE;
            loops |= own && accesses[k].ip == accesses[i].ip &&
                     accesses[k].address - accesses[i].address >= size;
        }
    }
    return loops;
}

void mp_part_elements(struct mp_chooser *chooser, size_t index, size_t level)
{
    const struct mp_finding *finding = chooser->line->finding;
    struct mp_data_name *data = &chooser->line->data[index];
    struct mp_fix fix = mp_array_fix(chooser, data, level);
    Dwarf_Die element = fix.type;
    /* Wider accesses to an array of bytes are to objects that were put there. */
    if (fix.element_size == 1 && finding->accesses[index].size > 1 && !finding->span)
        return;
    const bool row = fix.element_size != mp_type_size(&element); /* it has no type of its own */
    fix.srcline =
        fix.declaration.addr ? mp_declared_at(chooser->strings, &fix.declaration, true) : NULL;
    fix.srcline = fix.srcline ? fix.srcline : data->origin ? data->origin->srcline : data->declared;
    /* Locks cannot be kept in a local variable, whoever takes them. */
    if (finding->span ||
        (!row && !mp_type_is_record(&element) && !finding->accesses[index].on_lock &&
         is_in_rows(finding, fix.element_size))) {
        fix.action = MP_PARTITION;
        fix.fault = finding->span ? MP_WRITTEN_NEIGHBOURS : MP_ROWS;
        fix.name = fix.array ? fix.array : "the array";
        fix.size = chooser->line->size;
        mp_add_fix(chooser, index, fix);
        return;
    }
    if (!level && !data->in_array && !data->root.element)
        fix.fault = MP_SEPARATE_OBJECTS;
    if (!row && mp_users_struct(&element, &fix.type)) {
        mp_align_type(chooser, index, fix);
        return;
    }
    fix.action = MP_WRAP_ELEMENTS;
    fix.type = element;
    fix.name = row || mp_type_is_array(&element) ? "row" : mp_type_name(chooser->strings, &element);
    fix.size = whole_lines(chooser, fix.element_size);
    mp_add_fix(chooser, index, fix);
    add_allocation(chooser, index);
}

struct mp_fix mp_member_fix(struct mp_chooser *chooser, enum mp_action action, struct mp_part *part)
{
    return (struct mp_fix){action,
                           part->name ? mp_intern(chooser->strings, part->name)
                                      : mp_type_name(chooser->strings, &part->type),
                           mp_declared_at(chooser->strings, &part->member, true),
                           chooser->line->size,
                           .member = part->member,
                           .type = part->owner};
}

void mp_align_member(struct mp_chooser *chooser, size_t index, size_t level, const char *victim)
{
    struct mp_data_name *data = &chooser->line->data[index];
    struct mp_fix fix = {MP_ALIGN_MEMBER, data->field ? data->field->name : NULL,
                         .size = chooser->line->size};
    if (data->typed) {
        /* A base class cannot be aligned where it is named, but its type or its member can. */
        struct mp_part *part = &data->path.parts[level];
        if (!part->name && mp_type_is_users(&part->type) && data->language->id <= MP_CPP) {
            mp_align_type(chooser, index,
                          (struct mp_fix){.fault = MP_BASE_CLASS,
                                          .type = part->type,
                                          .element_size = part->size});
            return;
        }
        while (level + 1 < data->path.count && !data->path.parts[level].name &&
               !data->path.parts[level + 1].element)
            level++;
        fix = mp_member_fix(chooser, MP_ALIGN_MEMBER, &data->path.parts[level]);
    }
    fix.fault = victim ? MP_READ_NEIGHBOUR : MP_WRITTEN_NEIGHBOURS;
    fix.victim = victim;
    if (!data->typed || mp_member_alignment(&data->path.parts[level]) < chooser->line->size)
        mp_add_fix(chooser, index, fix);
    add_allocation(chooser, index);
}

#include "analysis/contention/fixes.h"

#include "analysis/contention/usage.h"

/* Loops are looked for among this many accesses at most, since the work is quadratic. */
enum { MAX_COMPARED = 256 };

struct chooser {
    const struct mp_named_line *line;
    struct mp_strings *strings;
    struct mp_fixes *fixes;
};

static uint64_t whole_lines(const struct chooser *chooser, uint64_t size)
{
    return (size + chooser->line->size - 1) & -chooser->line->size;
}

static bool outgrows_block(const struct chooser *chooser, const struct mp_data_name *data,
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

/* Adds what every fix knows of the data at `index`. */
static void add_fix(struct chooser *chooser, size_t index, struct mp_fix fix)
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
static void add_allocation(struct chooser *chooser, size_t index)
{
    struct mp_data_name *data = &chooser->line->data[index];
    if (data->origin && !data->mapped && data->language->id <= MP_CPP &&
        !data->origin->contents.follows_type &&
        !(data->origin->contents.aligned && data->start % chooser->line->size == 0))
        add_fix(chooser, index,
                (struct mp_fix){MP_ALIGN_ALLOCATION, NULL, site_of(data->origin),
                                whole_lines(chooser, data->size), .fault = MP_UNALIGNED_BLOCK});
}

/* The user's struct that a type is, or that it guards with a lock. */
static bool users_struct(Dwarf_Die *type, Dwarf_Die *own)
{
    *own = *type;
    return mp_type_is_users(own) || (mp_type_traits(type) & MP_TRAIT_LOCK &&
                                     mp_type_argument(type, own) && mp_type_is_users(own));
}

static void add_type(struct chooser *chooser, size_t index, struct mp_fix fix)
{
    fix.action = MP_ALIGN_TYPE;
    fix.name = mp_type_name(chooser->strings, &fix.type);
    fix.srcline = mp_declared_at(chooser->strings, &fix.type, true);
    fix.size = whole_lines(chooser, fix.element_size);
    if (mp_type_alignment(&fix.type) < chooser->line->size)
        add_fix(chooser, index, fix);
    add_allocation(chooser, index);
}

static void add_block(struct chooser *chooser, size_t index)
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
               users_struct(&data->root.type, &fix.type)) {
        fix.type_srcline = mp_declared_at(chooser->strings, &fix.type, true);
    } else {
        fix.type = (Dwarf_Die){0};
    }
    /* Many elements would each be padded, where only the block's ends are at fault. */
    if (data->in_array && data->size > MP_MAX_FIXES * chooser->line->size) {
        fix.type = (Dwarf_Die){0};
        fix.type_srcline = NULL;
    }
    add_fix(chooser, index, fix);
}

static void add_variable(struct chooser *chooser, size_t index)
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
        add_fix(chooser, index, fix);
}

/* Describes the array whose element is the part at `level - 1`, or with 0 the object itself. */
static struct mp_fix array_at(struct chooser *chooser, struct mp_data_name *data, size_t level)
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

/* Which element of the array around `element` an address lies in, counted from that one. */
static int64_t element_index(uint64_t address, uint64_t element, uint64_t size)
{
    return address >= element ? (int64_t)((address - element) / size)
                              : -(int64_t)((element - address - 1) / size) - 1;
}

/* Whether each thread's loop goes over several elements, all before or after any other's. */
static bool is_in_rows(const struct mp_finding *finding, uint64_t size)
{
    const size_t count = MP_MIN(finding->access_count, MAX_COMPARED);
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

static void add_elements(struct chooser *chooser, size_t index, size_t level)
{
    const struct mp_finding *finding = chooser->line->finding;
    struct mp_data_name *data = &chooser->line->data[index];
    struct mp_fix fix = array_at(chooser, data, level);
    Dwarf_Die element = fix.type;
    /* Wider accesses to an array of bytes are to objects that were put there. */
    if (fix.element_size == 1 && finding->accesses[index].size > 1 && !finding->span)
        return;
    const bool row = fix.element_size != mp_type_size(&element); /* it has no type of its own */
    fix.srcline =
        fix.declaration.addr ? mp_declared_at(chooser->strings, &fix.declaration, true) : NULL;
    fix.srcline = fix.srcline ? fix.srcline : data->origin ? data->origin->srcline : data->declared;
    if (finding->span ||
        (!row && !mp_type_is_record(&element) && is_in_rows(finding, fix.element_size))) {
        fix.action = MP_PARTITION;
        fix.fault = finding->span ? MP_WRITTEN_NEIGHBOURS : MP_ROWS;
        fix.name = fix.array ? fix.array : "the array";
        fix.size = chooser->line->size;
        add_fix(chooser, index, fix);
        return;
    }
    if (!level && !data->in_array && !data->root.element)
        fix.fault = MP_SEPARATE_OBJECTS;
    if (!row && users_struct(&element, &fix.type)) {
        add_type(chooser, index, fix);
        return;
    }
    fix.action = MP_WRAP_ELEMENTS;
    fix.type = element;
    fix.name = row || mp_type_is_array(&element) ? "row" : mp_type_name(chooser->strings, &element);
    fix.size = whole_lines(chooser, fix.element_size);
    add_fix(chooser, index, fix);
    add_allocation(chooser, index);
}

static struct mp_fix member_fix(struct chooser *chooser, enum mp_action action,
                                struct mp_part *part)
{
    return (struct mp_fix){action,
                           part->name ? mp_intern(chooser->strings, part->name)
                                      : mp_type_name(chooser->strings, &part->type),
                           mp_declared_at(chooser->strings, &part->member, true),
                           chooser->line->size,
                           .member = part->member,
                           .type = part->owner};
}

static void add_member(struct chooser *chooser, size_t index, size_t level, const char *victim)
{
    struct mp_data_name *data = &chooser->line->data[index];
    struct mp_fix fix = {MP_ALIGN_MEMBER, data->field ? data->field->name : NULL,
                         .size = chooser->line->size};
    if (data->typed) {
        /* A base class cannot be aligned where it is named, but its type or its member can. */
        struct mp_part *part = &data->path.parts[level];
        if (!part->name && mp_type_is_users(&part->type) && data->language->id <= MP_CPP) {
            add_type(chooser, index,
                     (struct mp_fix){
                         .fault = MP_BASE_CLASS, .type = part->type, .element_size = part->size});
            return;
        }
        while (level + 1 < data->path.count && !data->path.parts[level].name &&
               !data->path.parts[level + 1].element)
            level++;
        fix = member_fix(chooser, MP_ALIGN_MEMBER, &data->path.parts[level]);
    }
    fix.fault = victim ? MP_READ_NEIGHBOUR : MP_WRITTEN_NEIGHBOURS;
    fix.victim = victim;
    if (!data->typed || mp_member_alignment(&data->path.parts[level]) < chooser->line->size)
        add_fix(chooser, index, fix);
    add_allocation(chooser, index);
}

/* A pair of accesses to neighbouring data that must part. */
struct pair {
    size_t at[2];
    bool written[2];
};

/*
 * Rust and Java order members as they like, and their remedies set one member apart from all
 * others. Elsewhere the second member starts a new line.
 */
static void part_members(struct chooser *chooser, struct pair pair, size_t level)
{
    const struct mp_data_name *data = chooser->line->data;
    const enum mp_language_id language = data[pair.at[1]].language->id;
    const char *victim =
        pair.written[0] && pair.written[1] ? NULL : data[pair.at[pair.written[0]]].name;
    for (size_t i = 0; i < 2; i++)
        if (language == MP_RUST || language == MP_JAVA ? pair.written[i] : i)
            add_member(chooser, pair.at[i], level, victim);
}

static void part_objects(struct chooser *chooser, struct pair pair)
{
    for (size_t i = 0; i < 2; i++) {
        struct mp_data_name *data = &chooser->line->data[pair.at[i]];
        struct mp_fix fix = {.fault = MP_SEPARATE_OBJECTS};
        if (data->origin && pair.written[i])
            add_block(chooser, pair.at[i]);
        else if (!data->origin && data->variable &&
                 (pair.written[i] || !data->language || data->language->id != MP_RUST))
            add_variable(chooser, pair.at[i]);
        else if (!data->origin && !data->variable && data->typed && pair.written[i] &&
                 users_struct(&data->root.type, &fix.type)) {
            fix.element_size = mp_type_size(&data->root.type);
            add_type(chooser, pair.at[i], fix);
        }
    }
}

static void part_java(struct chooser *chooser, struct pair pair)
{
    const struct mp_data_name *a = &chooser->line->data[pair.at[0]],
                              *b = &chooser->line->data[pair.at[1]];
    const struct mp_class *class = b->origin->class;
    if (class->element_size)
        add_fix(chooser, pair.at[1],
                (struct mp_fix){chooser->line->finding->span ? MP_PARTITION : MP_WRAP_ELEMENTS,
                                chooser->line->finding->span ? class->name : "element",
                                .size = chooser->line->size, .element_size = class->element_size,
                                .array = class->name});
    else if (a->field && b->field)
        part_members(chooser, pair, 0);
}

static void part_from_count(struct chooser *chooser, size_t index)
{
    struct mp_data_name *data = &chooser->line->data[index];
    struct mp_fix fix = {.fault = MP_REFERENCE_COUNT,
                         .element_size = mp_type_size(&data->root.type)};
    if (users_struct(&data->root.type, &fix.type))
        add_type(chooser, index, fix);
}

/* Finds the outermost level at which two neighbours lie apart. */
static void part_pair(struct chooser *chooser, struct pair pair)
{
    struct mp_data_name *a = &chooser->line->data[pair.at[0]],
                        *b = &chooser->line->data[pair.at[1]];
    const bool pattern = chooser->line->finding->span;
    const bool same_type = a->typed && b->typed && mp_types_match(&a->root.type, &b->root.type);
    const bool separate = a->size && b->size ? a->start != b->start
                          : a->variable && b->variable
                              ? a->variable != b->variable
                              : a->typed && b->typed && !same_type &&
                                    a->typed_start + mp_type_size(&a->root.type) <= b->typed_start;
    if (!pattern && separate) {
        part_objects(chooser, pair);
        return;
    }
    if (b->origin && b->origin->class)
        part_java(chooser, pair);
    if (a->counts_references && b->typed && !b->counts_references)
        part_from_count(chooser, pair.at[1]);
    if (!same_type)
        return;
    size_t level = 0;
    while (level < MP_MIN(a->path.count, b->path.count) &&
           (pattern ? a->path.parts[level].name == b->path.parts[level].name
                    : a->path.parts[level].offset == b->path.parts[level].offset))
        level++;
    const bool apart = level < MP_MIN(a->path.count, b->path.count);
    if (a->typed_start != b->typed_start && !(pattern && apart))
        add_elements(chooser, pair.at[1], 0);
    else if (apart && b->path.parts[level].element)
        add_elements(chooser, pair.at[1], level + 1);
    else if (apart)
        part_members(chooser, pair, level);
    else if (pattern)
        add_elements(chooser, pair.at[1], b->path.count && b->path.parts[0].element);
}

/* Whether one thread's loop reads several elements of the line that nobody writes. */
static bool is_scanned(const struct mp_finding *finding, uint64_t element, uint64_t size)
{
    const struct mp_access *first = finding->accesses,
                           *end = first + MP_MIN(finding->access_count, MAX_COMPARED);
    uint64_t written = 0;
    for (const struct mp_access *access = first; access < end; access++)
        if (access->op & MP_OP_STORE)
            written |= UINT64_C(1) << (element_index(access->address, element, size) & 63);
    for (const struct mp_access *a = first; a < end; a++) {
        for (const struct mp_access *b = first; b < a; b++) {
            int64_t one = element_index(a->address, element, size),
                    other = element_index(b->address, element, size);
            if (a->tid == b->tid && a->symbol == b->symbol && one != other &&
                !(written >> (one & 63) & 1) && !(written >> (other & 63) & 1))
                return true;
        }
    }
    return false;
}

/* Padding the elements of an array that is scanned would make each scan read more lines. */
static void move_out_of_scans(struct chooser *chooser)
{
    const struct mp_finding *finding = chooser->line->finding;
    for (size_t i = 0; i < MP_MIN(finding->access_count, MAX_COMPARED) && !finding->span; i++) {
        struct mp_data_name *data = &chooser->line->data[i];
        size_t level = data->typed && finding->accesses[i].op & MP_OP_STORE ? data->path.count : 0;
        if (!level)
            continue;
        while (level && !data->path.parts[level - 1].element)
            level--;
        if (level == data->path.count || (!level && !data->in_array && !data->root.element))
            continue;
        struct mp_part *member = &data->path.parts[level], *element = level ? member - 1 : NULL;
        const uint64_t size = mp_type_size(&member->owner);
        if (!member->name || member->size >= size ||
            !is_scanned(finding, data->typed_start + (element ? element->offset : 0), size))
            continue;
        const struct mp_fix array = array_at(chooser, data, level);
        struct mp_fix fix = member_fix(chooser, MP_MOVE_MEMBER, member);
        fix.array = array.array;
        fix.declaration = array.declaration;
        fix.rank = array.rank;
        fix.owner = array.owner;
        add_fix(chooser, i, fix);
    }
}

/* Go checks a pointer by loading the first byte of its object, which should then be padding. */
static void pad_nil_checks(struct chooser *chooser)
{
    const struct mp_named_line *line = chooser->line;
    for (size_t i = 0; i < MP_MIN(line->finding->access_count, MAX_COMPARED); i++) {
        struct mp_data_name *data = &line->data[i];
        struct mp_part first = {0};
        if (!mp_checks_nil(line, i) || !data->typed || !mp_type_is_users(&data->root.type) ||
            data->typed_start != line->where[i].address)
            continue;
        while (!first.size && mp_type_next_member(&data->root.type, &first))
            continue;
        for (size_t k = 0; first.size && k < MP_MIN(line->finding->access_count, MAX_COMPARED);
             k++) {
            const struct mp_access *writer = &line->finding->accesses[k];
            struct mp_fix fix = member_fix(chooser, MP_ALIGN_MEMBER, &first);
            fix.fault = MP_NIL_CHECK;
            /* The thread that writes the object may check it at no cost. */
            bool owns = false;
            mp_array_each (own, line->finding->accesses,
                           MP_MIN(line->finding->access_count, MAX_COMPARED))
                owns |= own->tid == line->finding->accesses[i].tid && own->op & MP_OP_STORE &&
                        own->address == writer->address;
            if (writer->op & MP_OP_STORE && !owns &&
                writer->address - data->typed_start < mp_type_size(&data->root.type))
                add_fix(chooser, i, fix);
        }
    }
}

/* A block whose contents are aligned by another fix has its own lines already. */
static void drop_needless_blocks(struct mp_fixes *fixes)
{
    size_t kept = 0;
    const struct mp_fixes all = *fixes;
    mp_array_each (fix, all.at, all.count) {
        bool needless = false;
        mp_array_each (other, all.at, all.count)
            needless |= fix->action == MP_ALIGN_ALLOCATION &&
                        other->action != MP_ALIGN_ALLOCATION && other->action != MP_PARTITION &&
                        other->origin == fix->origin;
        const bool honoured =
            fix->origin && (fix->origin->contents.follows_type || fix->origin->class);
        if (needless && honoured)
            continue;
        fixes->at[kept] = *fix;
        fixes->at[kept++].fault = needless ? MP_UNALIGNED_BLOCK : fix->fault;
    }
    fixes->count = kept;
}

/* Of the accesses to the offset of `*next`, the best named. Steps past them all. */
static size_t take_offset(const struct mp_named_line *line, size_t *next)
{
    const struct mp_access *accesses = line->finding->accesses;
    size_t named = SIZE_MAX;
    for (const size_t first = *next;
         *next < line->finding->access_count && accesses[*next].offset == accesses[first].offset;
         ++*next)
        if (!mp_checks_nil(line, *next) &&
            (named == SIZE_MAX || line->data[*next].typed > line->data[named].typed ||
             line->data[*next].size > line->data[named].size))
            named = *next;
    return named;
}

void mp_choose_fixes(const struct mp_named_line *line, struct mp_fixes *fixes)
{
    enum { NEGLIGIBLE = 50 }; /* as a divisor of the line's samples */
    struct chooser chooser = {line, &line->resolver->machine.search.strings, fixes};
    fixes->count = 0;
    fixes->apart[0] = fixes->apart[1] = NULL;
    move_out_of_scans(&chooser);
    if (fixes->count)
        return;
    uint64_t samples = 0;
    mp_array_each (access, line->finding->accesses, line->finding->access_count)
        samples += access->samples;
    /* The data since the last boundary. Two of them may have been met at once, and their neighbours
     * not. */
    MP_AUTOVEC MP_VEC(struct {
        size_t index;
        struct mp_usage usage;
    }) group = {0};
    for (size_t next = 0; next < line->finding->access_count;) {
        const size_t named = take_offset(line, &next);
        const struct mp_usage usage =
            named == SIZE_MAX ? (struct mp_usage){0} : mp_usage_of(line, named);
        if (named == SIZE_MAX || (!usage.sightings && usage.samples * NEGLIGIBLE < samples))
            continue;
        size_t rival = group.count;
        while (rival && !mp_must_part(group.at[rival - 1].usage, usage))
            rival--;
        if (rival) {
            const size_t before = group.at[rival - 1].index;
            part_pair(&chooser, (struct pair){{before, named},
                                              {group.at[rival - 1].usage.writers, usage.writers}});
            fixes->apart[0] = line->data[before].name;
            fixes->apart[1] = line->data[named].name;
            group.count = 0;
        }
        mp_vec_push(&group, {named, usage});
    }
    pad_nil_checks(&chooser);
    drop_needless_blocks(fixes);
}

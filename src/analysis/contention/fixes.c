#include "analysis/contention/fixes.h"

#include "analysis/contention/usage.h"

/* A pair of accesses to neighbouring data that must part. */
struct pair {
    size_t at[2];
    bool written[2];
};

/*
 * Rust and Java order members as they like, and their remedies set one member apart from all
 * others. Elsewhere the second member starts a new line.
 */
static void part_members(struct mp_chooser *chooser, struct pair pair, size_t level)
{
    const struct mp_data_name *data = chooser->line->data;
    const enum mp_language_id language = data[pair.at[1]].language->id;
    const char *victim =
        pair.written[0] && pair.written[1] ? NULL : data[pair.at[pair.written[0]]].name;
    for (size_t i = 0; i < 2; i++)
        if (language == MP_RUST || language == MP_JAVA ? pair.written[i] : i)
            mp_align_member(chooser, pair.at[i], level, victim);
}

static void part_objects(struct mp_chooser *chooser, struct pair pair)
{
    for (size_t i = 0; i < 2; i++) {
        struct mp_data_name *data = &chooser->line->data[pair.at[i]];
        struct mp_fix fix = {.fault = MP_SEPARATE_OBJECTS};
        if (data->origin && pair.written[i])
            mp_align_block(chooser, pair.at[i]);
        else if (!data->origin && data->variable &&
                 (pair.written[i] || !data->language || data->language->id != MP_RUST))
            mp_align_variable(chooser, pair.at[i]);
        else if (!data->origin && !data->variable && data->typed && pair.written[i] &&
                 mp_users_struct(&data->root.type, &fix.type)) {
            fix.element_size = mp_type_size(&data->root.type);
            mp_align_type(chooser, pair.at[i], fix);
        }
    }
}

static void part_java(struct mp_chooser *chooser, struct pair pair)
{
    const struct mp_data_name *a = &chooser->line->data[pair.at[0]],
                              *b = &chooser->line->data[pair.at[1]];
    const struct mp_class *class = b->origin->class;
    if (class->element_size)
        mp_add_fix(chooser, pair.at[1],
                   (struct mp_fix){chooser->line->finding->span ? MP_PARTITION : MP_WRAP_ELEMENTS,
                                   chooser->line->finding->span ? class->name : "element",
                                   .size = chooser->line->size, .element_size = class->element_size,
                                   .array = class->name});
    else if (a->field && b->field)
        part_members(chooser, pair, 0);
}

static void part_from_count(struct mp_chooser *chooser, size_t index)
{
    struct mp_data_name *data = &chooser->line->data[index];
    struct mp_fix fix = {.fault = MP_REFERENCE_COUNT,
                         .element_size = mp_type_size(&data->root.type)};
    if (mp_users_struct(&data->root.type, &fix.type))
        mp_align_type(chooser, index, fix);
}

/* Finds the outermost level at which two neighbours lie apart. */
static void part_pair(struct mp_chooser *chooser, struct pair pair)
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
        mp_part_elements(chooser, pair.at[1], 0);
    else if (apart && b->path.parts[level].element)
        mp_part_elements(chooser, pair.at[1], level + 1);
    else if (apart)
        part_members(chooser, pair, level);
    else if (pattern)
        mp_part_elements(chooser, pair.at[1], b->path.count && b->path.parts[0].element);
}

/* Which element of the array around `element` an address lies in, counted from that one. */
static int64_t element_index(uint64_t address, uint64_t element, uint64_t size)
{
    return address >= element ? (int64_t)((address - element) / size)
                              : -(int64_t)((element - address - 1) / size) - 1;
}

/* Whether one thread's loop reads several elements of the line that nobody writes. */
static bool is_scanned(const struct mp_finding *finding, uint64_t element, uint64_t size)
{
    const struct mp_access *first = finding->accesses,
                           *end = first + MP_MIN(finding->access_count, MP_MAX_COMPARED);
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
static void move_out_of_scans(struct mp_chooser *chooser)
{
    const struct mp_finding *finding = chooser->line->finding;
    for (size_t i = 0; i < MP_MIN(finding->access_count, MP_MAX_COMPARED) && !finding->span; i++) {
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
        const struct mp_fix array = mp_array_fix(chooser, data, level);
        struct mp_fix fix = mp_member_fix(chooser, MP_MOVE_MEMBER, member);
        fix.array = array.array;
        fix.declaration = array.declaration;
        fix.rank = array.rank;
        fix.owner = array.owner;
        mp_add_fix(chooser, i, fix);
    }
}

/* Go checks a pointer by loading the first byte of its object, which should then be padding. */
static void pad_nil_checks(struct mp_chooser *chooser)
{
    const struct mp_named_line *line = chooser->line;
    for (size_t i = 0; i < MP_MIN(line->finding->access_count, MP_MAX_COMPARED); i++) {
        struct mp_data_name *data = &line->data[i];
        struct mp_part first = {0};
        if (!mp_checks_nil(line, i) || !data->typed || !mp_type_is_users(&data->root.type) ||
            data->typed_start != line->where[i].address)
            continue;
        while (!first.size && mp_type_next_member(&data->root.type, &first))
            continue;
        for (size_t k = 0; first.size && k < MP_MIN(line->finding->access_count, MP_MAX_COMPARED);
             k++) {
            const struct mp_access *writer = &line->finding->accesses[k];
            struct mp_fix fix = mp_member_fix(chooser, MP_ALIGN_MEMBER, &first);
            fix.fault = MP_NIL_CHECK;
            /* The thread that writes the object may check it at no cost. */
            bool owns = false;
            mp_array_each (own, line->finding->accesses,
                           MP_MIN(line->finding->access_count, MP_MAX_COMPARED))
                owns |= own->tid == line->finding->accesses[i].tid && own->op & MP_OP_STORE &&
                        own->address == writer->address;
            if (writer->op & MP_OP_STORE && !owns &&
                writer->address - data->typed_start < mp_type_size(&data->root.type))
                mp_add_fix(chooser, i, fix);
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
    struct mp_chooser chooser = {line, &line->resolver->machine.search.strings, fixes};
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

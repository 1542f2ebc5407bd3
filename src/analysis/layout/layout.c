#include "analysis/layout/layout.h"

#include "analysis/layout/choose_type.h"
#include "mem/steps.h"

#include <dwarf.h>

enum { MOST_MEMBERS = 4096, MOST_ARRANGED = 512, THREAD_BITS = 64 };
#define LARGEST_ARRANGED (UINT64_C(1) << 32)

/* What one function does with the struct. */
struct function {
    uint64_t name; /* a pointer to it */
    uint64_t weight;
    bool *units; /* whether it uses each */
};

struct builder {
    struct mp_resolver *resolver;
    struct mp_touches touches;
    struct mp_layout *layout;
    size_t type;
    struct mp_table functions, threads;
    struct mp_arena arena;
};

static void builder_deinit(struct builder *builder)
{
    mp_touches_deinit(&builder->touches);
    mp_table_deinit(&builder->functions);
    mp_table_deinit(&builder->threads);
    mp_arena_deinit(&builder->arena);
}

/* Members that overlap move as one, and so do bit-fields that follow each other. */
static void add_to_unit(struct mp_layout *layout, struct mp_layout_member *member,
                        struct mp_part *part)
{
    struct mp_unit *last = layout->units.count ? &layout->units.at[layout->units.count - 1] : NULL;
    const bool joins =
        last && (member->offset < last->offset + last->size || (member->bits && member[-1].bits));
    const uint64_t natural = mp_member_alignment(part),
                   places = member->offset | layout->facts.size | natural;
    layout->packed |= (places & -places) < natural && !member->bits;
    if (!joins)
        last = mp_vec_push(&layout->units, {member->offset, .alignment = places & -places});
    if (member->offset >= last->offset)
        last->size = MP_MAX(last->size, member->offset + member->size - last->offset);
    last->fixed |= dwarf_tag(&part->member) == DW_TAG_inheritance ||
                   dwarf_hasattr(&part->member, DW_AT_artificial);
    member->unit = layout->units.count - 1;
}

static int by_offset(const void *left, const void *right)
{
    const struct mp_part *a = left, *b = right;
    return a->offset != b->offset ? MP_COMPARE(a->offset, b->offset)
                                  : MP_COMPARE(a->index, b->index);
}

static void list_members(struct mp_strings *strings, Dwarf_Die *type, struct mp_layout *layout)
{
    const uint64_t size = layout->facts.size;
    MP_AUTOVEC MP_VEC(struct mp_part) parts = {0};
    for (struct mp_part part = {0};
         parts.count < MOST_MEMBERS && mp_type_next_member(type, &part);) {
        part.index = parts.count;
        if (part.offset <= size && part.size <= size - part.offset)
            *mp_vec_extend(&parts, 1) = part;
    }
    mp_vec_sort(&parts, by_offset);
    uint64_t end = 0;
    mp_vec_each (part, &parts) {
        struct mp_layout_member *member = mp_vec_push(
            &layout->members,
            {part->name ? mp_intern(strings, part->name) : NULL, mp_type_name(strings, &part->type),
             part->offset, part->size, .bits = mp_member_bits(part),
             .has_members =
                 mp_type_is_record(&part->type) && mp_declared_at(strings, &part->type, true)});
        const uint64_t next = part + 1 < parts.at + parts.count ? part[1].offset : size;
        end = MP_MAX(end, part->offset + part->size);
        member->hole = next > end ? next - end : 0;
        add_to_unit(layout, member, part);
    }
    if (layout->members.count && mp_type_has_virtual_base(type))
        layout->members.at[layout->members.count - 1].hole = 0;
    if (layout->units.count)
        layout->units.at[layout->units.count - 1].trailing = mp_type_is_open_ended(type);
}

static bool overlaps(const struct mp_layout *layout, const struct mp_layout_member *member,
                     uint64_t offset, uint64_t size)
{
    const bool endless = mp_unit_of(layout, member)->trailing;
    return offset + MP_MAX(size, 1) > member->offset &&
           (endless || offset < member->offset + member->size);
}

static void mark(struct builder *builder, const struct mp_touch *touch, struct function *function,
                 uint64_t offset, uint64_t size, uint64_t op)
{
    struct mp_layout *layout = builder->layout;
    const size_t thread =
        mp_table_index(&builder->threads, mp_table_get(&builder->threads, &touch->tid));
    mp_vec_each (member, &layout->members) {
        if (!overlaps(layout, member, offset, size))
            continue;
        struct mp_unit *unit = &layout->units.at[member->unit];
        function->units[member->unit] = true;
        member->read |= (op & MP_OP_LOAD) != 0;
        member->written |= (op & MP_OP_STORE) != 0;
        *(op & MP_OP_STORE ? &unit->writers : &unit->readers) |= UINT64_C(1)
                                                                 << thread % THREAD_BITS;
    }
}

/* The first access to a line takes the time, so samples miss the members that follow it. */
static void mark_neighbours(struct builder *builder, const struct mp_touch *touch,
                            struct function *function)
{
    const uint64_t size = builder->layout->facts.size;
    const struct mp_surroundings *around =
        mp_site_surroundings(&builder->resolver->sites, (uint32_t)touch->site);
    for (unsigned i = 0; i < 2 * MP_NEIGHBOURHOOD; i++)
        if (around->accessed >> i & 1 && touch->offset + i - MP_NEIGHBOURHOOD < size)
            mark(builder, touch, function, touch->offset + i - MP_NEIGHBOURHOOD, 1,
                 around->written >> i & 1 ? MP_OP_STORE : MP_OP_LOAD);
    const struct mp_site_walks *known = mp_table_find(&builder->touches.walks, &touch->site);
    const struct mp_walk *walk = known ? known->walks.at : NULL;
    mp_array_each (companion, walk ? walk->companions : NULL, walk->companion_count) {
        /* In an array, one that comes after the step to the next element counts as well. */
        const uint64_t offset = touch->offset + companion->first - walk->head.addresses[0];
        if (mp_keeps_pace(walk, companion) && offset < size * (1 + builder->layout->facts.in_array))
            mark(builder, touch, function, offset % size, companion->size, companion->op);
    }
}

static void add_touch(struct builder *builder, const struct mp_touch *touch)
{
    struct mp_layout *layout = builder->layout;
    struct mp_sites *sites = &builder->resolver->sites;
    const char *name = mp_site_user_function(mp_site_at(sites, (uint32_t)touch->user_site));
    struct function *function = mp_table_get(
        &builder->functions,
        MP_KEY((uintptr_t)(name ? name : mp_site_label(sites, (uint32_t)touch->user_site))));
    if (!function->units)
        function->units = mp_arena_alloc(&builder->arena, layout->units.count + 1);
    function->weight += touch->weight;
    mark(builder, touch, function, touch->offset, touch->size, touch->op);
    mp_vec_each (member, &layout->members) {
        if (!overlaps(layout, member, touch->offset, 1))
            continue;
        member->reads += touch->op & MP_OP_LOAD ? touch->samples : 0;
        member->writes += touch->op & MP_OP_STORE ? touch->samples : 0;
        member->weight += touch->weight;
        break;
    }
    mark_neighbours(builder, touch, function);
}

static int heaviest_function_first(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    return a->weight != b->weight
               ? MP_COMPARE(b->weight, a->weight)
               : strcmp((const char *)(uintptr_t)a->name, (const char *)(uintptr_t)b->name);
}

/* Functions that use the same members make one use. */
static void list_uses(struct builder *builder, double total)
{
    struct mp_layout *layout = builder->layout;
    const size_t units = layout->units.count;
    mp_table_sort(&builder->functions, heaviest_function_first);
    MP_AUTOVEC MP_VEC(const bool *) known = {0}; /* the units of each use */
    mp_table_each (struct function, function, &builder->functions) {
        size_t use = 0;
        while (use < known.count && memcmp(known.at[use], function->units, units) != 0)
            use++;
        if (use == MP_MAX_USES || !memchr(function->units, true, units))
            continue;
        if (use == known.count) {
            mp_vec_push(&known, function->units);
            mp_vec_push(&layout->uses, {0});
        }
        mp_vec_push(&layout->uses.at[use].functions, (const char *)(uintptr_t)function->name);
        layout->uses.at[use].share += (double)function->weight / total;
        for (size_t i = 0; i < units; i++)
            layout->units.at[i].uses |= (uint64_t)function->units[i] << use;
    }
}

static int by_member_and_location(const void *left, const void *right)
{
    const struct mp_touched_object *a = left, *b = right;
    return a->offset != b->offset ? MP_COMPARE(a->offset, b->offset)
                                  : MP_COMPARE(a->location, b->location);
}

/* If each thread writes a long stretch of an array, few neighbours have different writers. */
static bool neighbours_differ(struct builder *builder)
{
    enum { RARE = 16 };
    const struct mp_touched_object *last = NULL;
    size_t written = 0, changes = 0;
    mp_table_sort(&builder->touches.objects, by_member_and_location);
    mp_table_each (struct mp_touched_object, object, &builder->touches.objects) {
        if (object->type != builder->type || object->offset == MP_WHOLE_OBJECT)
            continue;
        written++;
        changes += last && last->offset == object->offset && object->tid != last->tid;
        last = object;
    }
    return changes && changes * RARE >= written;
}

static void propose(struct builder *builder, Dwarf_Die *type)
{
    struct mp_layout *layout = builder->layout;
    struct mp_use uses[MP_MAX_USES];
    layout->facts.shared |= builder->threads.count > THREAD_BITS;
    layout->facts.apart = neighbours_differ(builder);
    layout->proposal.size = layout->facts.size;
    layout->immovable =
        dwarf_tag(type) == DW_TAG_union_type ? "the members of a union overlap"
        : mp_type_has_virtual_base(type) ? "it has a virtual base, which follows the members listed"
        : !layout->uses.count            ? "no sample is known to lie in it"
        : layout->units.count > MOST_ARRANGED || layout->facts.size > LARGEST_ARRANGED
            ? "it has more than 512 members, or 4 GiB"
            : NULL;
    if (layout->immovable)
        return;
    for (size_t i = 0; i < layout->uses.count; i++)
        uses[i] = (struct mp_use){MP_MAX(layout->uses.at[i].share, 1e-6)};
    layout->proposal =
        mp_arrange(&layout->facts, layout->units.at, layout->units.count, uses, layout->uses.count);
    for (size_t i = 0; i < layout->uses.count; i++)
        layout->uses.at[i].lines = uses[i];
}

struct mp_error *mp_layout_build(const struct mp_query *query, const char *name,
                                 struct mp_layout *layout)
{
    struct mp_strings *strings = &query->resolver->machine.search.strings;
    MP_AUTO(builder_deinit)
    struct builder builder = {query->resolver, .layout = layout,
                              .functions = MP_TABLE(struct function, 1),
                              .threads = MP_TABLE(uint64_t, 1)};
    *layout = (struct mp_layout){0};
    mp_touches_collect(query, &builder.touches);
    MP_TRY(mp_choose_type(query, &builder.touches, name, &builder.type));
    struct mp_touched_type *type = mp_table_at(&builder.touches.types, builder.type);
    const uint64_t line_size = query->resolver->recording->line_size,
                   distances = type->distances | line_size;
    const double total = (double)MP_MAX(builder.touches.summary.totals.weight, 1);
    *layout = (struct mp_layout){builder.touches.summary,
                                 type->name,
                                 mp_declared_at(strings, &type->die, false),
                                 {type->size, line_size, type->address, distances & -distances,
                                  type->weight_in_array * 2 > type->weight, type->shared},
                                 type->samples,
                                 builder.touches.untyped,
                                 (double)type->weight / total};
    list_members(strings, &type->die, layout);
    mp_table_each (struct mp_touch, touch, &builder.touches.touches)
        if (touch->type == builder.type && type->size)
            add_touch(&builder, touch);
    mp_vec_each (member, &layout->members) {
        member->share = (double)member->weight / total;
        member->writers = (unsigned)__builtin_popcountll(mp_unit_of(layout, member)->writers);
    }
    list_uses(&builder, total);
    propose(&builder, &type->die);
    return NULL;
}

void mp_layout_deinit(struct mp_layout *layout)
{
    mp_vec_each (use, &layout->uses)
        mp_vec_deinit(&use->functions);
    mp_vec_deinit(&layout->uses);
    mp_vec_deinit(&layout->units);
    mp_vec_deinit(&layout->members);
}

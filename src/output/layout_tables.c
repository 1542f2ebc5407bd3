#include "output/layout_tables.h"

#include "output/numbers.h"
#include "output/wording.h"

enum { MOST_USES = 8, NAMES_WIDTH = 48 };

/* A base or an anonymous member goes by its type. */
static const char *name_of(const struct mp_layout_member *member, struct mp_arena *arena)
{
    return member->name ? member->name : mp_arena_format(arena, "(%s)", member->type);
}

static const char *size_of(const struct mp_layout_member *member, struct mp_arena *arena)
{
    return mp_arena_format(arena, member->bits ? "%s bits" : "%s",
                           mp_count(member->bits ? member->bits : member->size).text);
}

static const char *count_text(struct mp_arena *arena, uint64_t number)
{
    return mp_arena_format(arena, "%s", mp_count(number).text);
}

static void add_remark(struct mp_layout_section *section, const char *text)
{
    mp_vec_push(&section->rows, {{NULL, text}, true});
}

/* Marks the last line boundary that lies at or before an offset, if it has not been marked. */
static void mark_line(struct mp_layout_section *section, struct mp_arena *arena, uint64_t line_size,
                      uint64_t start, uint64_t offset, uint64_t *line)
{
    const uint64_t now = (start % line_size + offset) / line_size;
    if (now > *line)
        add_remark(section, mp_arena_format(arena, "-- line %s, from %s --", mp_count(now).text,
                                            mp_count(now * line_size - start % line_size).text));
    *line = now;
}

static void add_members(struct mp_layout_tables *tables, const struct mp_layout *layout)
{
    struct mp_arena *arena = &tables->arena;
    const struct mp_struct_facts *facts = &layout->facts;
    const uint64_t start = mp_layout_start(layout);
    uint64_t holes = 0, line = 0;
    mp_vec_each (member, &layout->members)
        holes += member->hole;
    const char *text = mp_arena_format(
        arena, "%s%s%s%s: %s bytes, %s of them in holes. %s sample%s, %s of %s.", layout->type,
        layout->declared ? " (" : "", layout->declared ? layout->declared : "",
        layout->declared ? ")" : "", mp_count(facts->size).text, mp_count(holes).text,
        mp_count(layout->samples).text, mp_plural(layout->samples), mp_percent(layout->share).text,
        mp_measure_phrase(&layout->summary));
    if (facts->spacing < facts->line_size)
        text = mp_arena_format(arena, "%s Its objects start at various places in a line.", text);
    if (start)
        text = mp_arena_format(arena, "%s It starts %s bytes into a line.", text,
                               mp_count(start).text);
    struct mp_layout_section *section = mp_vec_push(
        &tables->sections, {text, "offset,member,type,size,reads,writes,cost,writers", "rSsrrrrr"});
    mp_vec_each (member, &layout->members) {
        mark_line(section, arena, facts->line_size, start, member->offset, &line);
        const bool several = layout->summary.totals.threads > 1;
        mp_vec_push(
            &section->rows,
            {{count_text(arena, member->offset), name_of(member, arena), member->type,
              size_of(member, arena),
              member->reads  ? count_text(arena, member->reads)
              : member->read ? "~"
                             : NULL,
              member->writes    ? count_text(arena, member->writes)
              : member->written ? "~"
                                : NULL,
              member->weight ? mp_arena_format(arena, "%s", mp_percent(member->share).text) : NULL,
              member->writers && several ? count_text(arena, member->writers) : NULL},
             .heat = layout->share > 0 ? member->share / layout->share : 0});
        if (member->hole)
            add_remark(section,
                       mp_arena_format(arena, "(hole of %s)", mp_count(member->hole).text));
    }
}

static const char *members_of(const struct mp_layout *layout, size_t use, struct mp_arena *arena)
{
    const char *text = "";
    size_t more = 0;
    mp_vec_each (member, &layout->members) {
        const char *name =
            mp_unit_of(layout, member)->uses >> use & 1 ? name_of(member, arena) : NULL;
        if (name && *text && (more || strlen(text) + strlen(name) > NAMES_WIDTH))
            more++;
        else if (name)
            text = mp_arena_format(arena, "%s%s%s", text, *text ? ", " : "", name);
    }
    return more ? mp_arena_format(arena, "%s and %zu more", text, more) : text;
}

static void add_uses(struct mp_layout_tables *tables, const struct mp_layout *layout)
{
    struct mp_arena *arena = &tables->arena;
    struct mp_layout_section *section =
        mp_vec_push(&tables->sections,
                    {mp_arena_format(arena, "Used together, with the ~lines touched for each %s:",
                                     layout->facts.in_array ? "element of a sweep" : "object"),
                     "cost,lines,after,function,members", "rrrsS"});
    for (size_t i = 0; i < MP_MIN(layout->uses.count, MOST_USES); i++) {
        const struct mp_layout_use *use = &layout->uses.at[i];
        mp_vec_push(
            &section->rows,
            {{mp_arena_format(arena, "%s", mp_percent(use->share).text),
              layout->immovable ? NULL : mp_arena_format(arena, "%.2f", use->lines.lines_before),
              layout->proposal.kind ? mp_arena_format(arena, "%.2f", use->lines.lines_after) : NULL,
              use->functions.count > 1
                  ? mp_arena_format(arena, "%s and %zu more", use->functions.at[0],
                                    use->functions.count - 1)
                  : use->functions.at[0],
              members_of(layout, i, arena)}});
    }
}

static const char *proposal_text(const struct mp_layout *layout, struct mp_arena *arena)
{
    const struct mp_proposal *proposal = &layout->proposal;
    if (layout->immovable)
        return mp_arena_format(arena, "No proposal: %s.", layout->immovable);
    if (!proposal->kind)
        return "No other order, and no split into a hot and a cold part, would touch fewer lines.";
    const char *text =
        proposal->kind == MP_SPLIT
            ? mp_arena_format(
                  arena,
                  "Split it into a hot struct of %s bytes and a cold one of %s, each in "
                  "an array of its own.",
                  mp_count(proposal->size).text, mp_count(proposal->cold_size).text)
            : mp_arena_format(arena, "Reorder it, into %s bytes.", mp_count(proposal->size).text);
    if (layout->packed)
        text = mp_arena_format(arena, "%s It must stay packed.", text);
    if (proposal->alignment >= layout->facts.line_size)
        text = mp_arena_format(arena, "%s Align it to %s bytes, on the heap too.", text,
                               mp_count(proposal->alignment).text);
    return mp_arena_format(
        arena, "%s Lines touched: ~%.2f before, ~%.2f after.%s", text, proposal->lines_before,
        proposal->lines_after,
        proposal->separates ? " This parts members that different threads use, one of them writing."
                            : "");
}

/* After the proposal comes what no order of these members can mend. */
const char *mp_layout_advice(const struct mp_layout *layout, struct mp_arena *arena)
{
    const struct mp_struct_facts *facts = &layout->facts;
    const char *text = proposal_text(layout, arena);
    const struct mp_layout_member *shared = NULL, *nested = NULL;
    mp_vec_each (member, &layout->members) {
        if (facts->shared && member->writers > 1 && (!shared || member->weight > shared->weight))
            shared = member;
        if (member->has_members && member->size > facts->line_size &&
            member->share * 2 > layout->share)
            nested = member;
    }
    if (facts->apart)
        text =
            mp_arena_format(arena, "%s Different threads write neighbouring objects, so %s.", text,
                            facts->size % facts->line_size ? "they may share lines: see memprof c2c"
                                                           : "each keeps whole lines");
    else if (shared)
        text = mp_arena_format(arena, "%s Several threads write %s: see memprof c2c.", text,
                               name_of(shared, arena));
    if (nested)
        text = mp_arena_format(arena,
                               "%s Most of the cost is in its %s, which counts as a whole here: "
                               "ask for its layout too.",
                               text, nested->type);
    return text;
}

static int by_new_place(const void *left, const void *right, void *context)
{
    const struct mp_layout *layout = context;
    const struct mp_layout_member *a = &layout->members.at[*(const size_t *)left],
                                  *b = &layout->members.at[*(const size_t *)right];
    if (mp_unit_of(layout, a)->cold != mp_unit_of(layout, b)->cold)
        return mp_unit_of(layout, a)->cold ? 1 : -1;
    return mp_new_offset(layout, a) != mp_new_offset(layout, b)
               ? MP_COMPARE(mp_new_offset(layout, a), mp_new_offset(layout, b))
               : MP_COMPARE(a, b);
}

size_t *mp_proposed_order(const struct mp_layout *layout)
{
    size_t *order = mp_zalloc(layout->members.count + 1, sizeof(*order));
    for (size_t i = 0; i < layout->members.count; i++)
        order[i] = i;
    qsort_r(order, layout->members.count, sizeof(*order), by_new_place, (void *)layout);
    return order;
}

static void add_proposal(struct mp_layout_tables *tables, const struct mp_layout *layout)
{
    struct mp_arena *arena = &tables->arena;
    struct mp_layout_section *section =
        mp_vec_push(&tables->sections,
                    {mp_layout_advice(layout, arena), "offset,member,type,size,needs", "rSsrl"});
    MP_AUTOFREE size_t *order = mp_proposed_order(layout);
    const struct mp_unit *last = NULL;
    for (size_t i = 0; i < layout->members.count && layout->proposal.kind; i++) {
        const struct mp_layout_member *member = &layout->members.at[order[i]];
        const struct mp_unit *unit = mp_unit_of(layout, member);
        if (layout->proposal.kind == MP_SPLIT && (!last || unit->cold != last->cold))
            add_remark(section, unit->cold ? "-- cold --" : "-- hot --");
        mp_vec_push(
            &section->rows,
            {{count_text(arena, mp_new_offset(layout, member)), name_of(member, arena),
              member->type, size_of(member, arena),
              unit->starts_line && unit != last
                  ? mp_arena_format(arena, "alignas(%s)", mp_count(layout->facts.line_size).text)
                  : NULL},
             .heat = layout->share > 0 ? member->share / layout->share : 0});
        last = unit;
    }
}

void mp_layout_tables_init(struct mp_layout_tables *tables, const struct mp_layout *layout)
{
    *tables = (struct mp_layout_tables){0};
    add_members(tables, layout);
    if (layout->uses.count)
        add_uses(tables, layout);
    add_proposal(tables, layout);
    mp_vec_push(
        &tables->sections,
        {mp_arena_format(&tables->arena,
                         "Reads and writes count samples. A ~ is an access that drew none, "
                         "and that the code or a watchpoint shows. %s sample%s fell in data "
                         "of no known struct.",
                         mp_count(layout->untyped).text, mp_plural(layout->untyped))});
}

void mp_layout_tables_deinit(struct mp_layout_tables *tables)
{
    mp_vec_each (section, &tables->sections)
        mp_vec_deinit(&section->rows);
    mp_vec_deinit(&tables->sections);
    mp_arena_deinit(&tables->arena);
}

#include "analysis/contention/advice.h"

#include "profile/site.h"

#include <inttypes.h>

#define TEXT(...) mp_resolver_text(adviser->resolver, __VA_ARGS__)

enum { MAX_FIXES = 8, MAX_MEMBERS = 256 };

struct adviser {
    struct mp_resolver *resolver;
    struct mp_strings *strings;
    struct mp_finding *finding;
    struct mp_data_name *data;
    size_t count;
    uint64_t line_size;
    struct mp_fix fixes[MAX_FIXES];
    size_t fix_count;
    const char *advice;
};

/* How the bytes of one access are used, by all accesses that start there or in the same member. */
struct usage {
    uint64_t writers, readers;   /* a bit for each thread, by a hash */
    uint64_t bytes, rival_bytes; /* a bit for each 64th of the line */
    uint64_t samples, sightings; /* the latter are hits and HITM samples */
    bool shared;
};

static uint64_t start_of(const struct adviser *adviser, size_t index)
{
    const struct mp_data_name *data_name = &adviser->data[index];
    if (!data_name->typed)
        return adviser->finding->accesses[index].address;
    return data_name->typed_start +
           (data_name->path.count ? data_name->path.parts[data_name->path.count - 1].offset : 0);
}

static struct usage usage_of(const struct adviser *adviser, size_t index)
{
    const struct mp_access *accesses = adviser->finding->accesses;
    struct usage usage = {0};
    for (size_t i = 0; i < adviser->count; i++) {
        const struct mp_access *access = &accesses[i];
        if (access->offset != accesses[index].offset &&
            start_of(adviser, i) != start_of(adviser, index))
            continue;
        *(access->op & MP_OP_STORE ? &usage.writers : &usage.readers) |= UINT64_C(1)
                                                                         << access->tid % 64;
        usage.bytes |= UINT64_C(1) << access->offset * 64 / adviser->line_size % 64;
        usage.rival_bytes |= access->rival_bytes;
        usage.samples += access->samples;
        usage.sightings += access->hits + access->hitm;
        usage.shared |= access->verdict == MP_TRUE_SHARING;
    }
    return usage;
}

static bool has_several(uint64_t bits)
{
    return bits & (bits - 1);
}

/*
 * Data with the same writer, or with none, can stay together. Where data changes owner, its writers
 * say nothing, and what counts is whether two cores were met on the two at once.
 */
static bool must_part(struct usage a, struct usage b)
{
    if ((!a.writers && !b.writers) || (a.shared && b.shared))
        return false;
    if (a.writers && b.writers && (has_several(a.writers) || has_several(b.writers)))
        return a.rival_bytes & b.bytes || b.rival_bytes & a.bytes;
    return has_several(a.writers | a.readers | b.writers | b.readers) && a.writers != b.writers;
}

static void add_fix(struct adviser *adviser, struct mp_fix fix, const char *sentence)
{
    for (size_t i = 0; i < adviser->fix_count; i++)
        if (strcmp(adviser->fixes[i].action, fix.action) == 0 &&
            adviser->fixes[i].name == fix.name && adviser->fixes[i].srcline == fix.srcline)
            return;
    if (adviser->fix_count == MAX_FIXES)
        return;
    adviser->fixes[adviser->fix_count++] = fix;
    adviser->advice = adviser->advice ? TEXT("%s %s", adviser->advice, sentence) : sentence;
}

static const char *at(struct adviser *adviser, const char *srcline)
{
    return srcline ? TEXT(" at %s", srcline) : "";
}

static uint64_t whole_lines(const struct adviser *adviser, uint64_t size)
{
    return (size + adviser->line_size - 1) & -adviser->line_size;
}

static void advise_allocation(struct adviser *adviser, const struct mp_data_name *data_name,
                              const char *why)
{
    if (!data_name->origin || data_name->mapped)
        return;
    const char *site = data_name->origin->srcline      ? data_name->origin->srcline
                       : data_name->origin->call_count ? data_name->origin->calls[0]
                                                       : NULL;
    add_fix(adviser,
            (struct mp_fix){"align-allocation", NULL, site, whole_lines(adviser, data_name->size)},
            TEXT("%s allocate with aligned_alloc(%" PRIu64
                 ", ...)%s; in C++17, new does that for an alignas(%" PRIu64 ") type.",
                 why, adviser->line_size, at(adviser, site), adviser->line_size));
}

static void advise_blocks(struct adviser *adviser, struct mp_data_name *data_name)
{
    const char *site = data_name->origin->srcline      ? data_name->origin->srcline
                       : data_name->origin->call_count ? data_name->origin->calls[0]
                                                       : NULL;
    uint64_t size = whole_lines(adviser, data_name->size);
    const char *declared = data_name->typed && mp_type_is_record(&data_name->type)
                               ? mp_declared_at(adviser->strings, &data_name->type, true)
                               : NULL;
    const char *other = declared ? TEXT(", or in C++ declare %s alignas(%" PRIu64 ") at %s",
                                        mp_type_name(adviser->strings, &data_name->type),
                                        adviser->line_size, declared)
                                 : "";
    add_fix(adviser, (struct mp_fix){"align-allocation", NULL, site, size, declared},
            TEXT("Separate heap blocks share the line. Give each block of %" PRIu64
                 " bytes its own: aligned_alloc(%" PRIu64 ", %" PRIu64 ")%s%s.",
                 data_name->size, adviser->line_size, size, at(adviser, site), other));
}

static void advise_elements(struct adviser *adviser, struct mp_data_name *data_name,
                            Dwarf_Die *type, uint64_t size)
{
    bool row = size != mp_type_size(type); /* of a matrix, which has no type of its own */
    const char *name = row ? "row" : mp_type_name(adviser->strings, type),
               *array = data_name->variable ? data_name->variable : "the array";
    const char *declared =
        !row && mp_type_is_record(type) ? mp_declared_at(adviser->strings, type, true) : NULL;
    const char *where = data_name->origin ? data_name->origin->srcline : data_name->declared;
    uint64_t padded = whole_lines(adviser, size);
    if (adviser->finding->span) {
        add_fix(adviser, (struct mp_fix){"partition", array, where, adviser->line_size},
                TEXT("The threads take turns through the elements of %s. Give each thread a "
                     "contiguous range of whole lines instead.",
                     array));
        return;
    }
    const char *how =
        declared ? TEXT("declare %s alignas(%" PRIu64 ") at %s", name, adviser->line_size, declared)
                 : TEXT("wrap each %s in a struct that is alignas(%" PRIu64 ")%s", name,
                        adviser->line_size, at(adviser, where));
    add_fix(adviser,
            (struct mp_fix){declared ? "align-type" : "wrap-elements", name,
                            declared ? declared : where, padded},
            TEXT("The threads use neighbouring elements of %s. Pad each from %" PRIu64
                 " to %" PRIu64 " bytes, on a line boundary: %s.",
                 array, size, padded, how));
    advise_allocation(adviser, data_name, "Also");
}

static void advise_member(struct adviser *adviser, struct mp_data_name *data_name,
                          struct mp_part *part, size_t before, size_t after)
{
    const char *declared = mp_declared_at(adviser->strings, &part->member, true);
    const char *name = part->name ? mp_intern(adviser->strings, part->name)
                                  : mp_type_name(adviser->strings, &part->type);
    size_t reader = usage_of(adviser, before).writers ? after : before;
    const char *why = usage_of(adviser, reader).writers
                          ? "The threads write different members of one line."
                          : TEXT("%s is only read, and shares its line with data that is written.",
                                 adviser->data[reader].name);
    add_fix(adviser, (struct mp_fix){"align-member", name, declared, adviser->line_size},
            TEXT("%s%sStart a new line with %s: alignas(%" PRIu64 ")%s.",
                 adviser->advice ? "" : why, adviser->advice ? "" : " ", name, adviser->line_size,
                 at(adviser, declared)));
    advise_allocation(adviser, data_name, "Also");
}

static void advise_variables(struct adviser *adviser, const struct mp_data_name *data_name)
{
    add_fix(adviser,
            (struct mp_fix){"align-variable", data_name->variable, data_name->declared,
                            adviser->line_size},
            TEXT("%sDeclare %s alignas(%" PRIu64 ")%s.",
                 adviser->advice ? "" : "Separate variables share the line. ", data_name->variable,
                 adviser->line_size, at(adviser, data_name->declared)));
}

/* Finds the outermost level at which two neighbours lie apart. */
static void advise_pair(struct adviser *adviser, size_t before, size_t after)
{
    struct mp_data_name *a = &adviser->data[before], *b = &adviser->data[after];
    bool pattern = adviser->finding->span;
    if (!pattern && a->size && b->size && a->start != b->start) {
        for (struct mp_data_name *data_name = a; data_name; data_name = data_name == a ? b : NULL) {
            if (data_name->origin)
                advise_blocks(adviser, data_name);
            else
                advise_variables(adviser, data_name);
        }
        return;
    }
    if (!a->typed || !b->typed)
        return;
    bool same_type =
        mp_type_name(adviser->strings, &a->type) == mp_type_name(adviser->strings, &b->type);
    size_t level = 0;
    while (level < MP_MIN(a->path.count, b->path.count) &&
           (pattern ? a->path.parts[level].name == b->path.parts[level].name
                    : a->path.parts[level].offset == b->path.parts[level].offset))
        level++;
    bool apart = same_type && level < MP_MIN(a->path.count, b->path.count);
    if (same_type && a->typed_start != b->typed_start && !(pattern && apart))
        advise_elements(adviser, b, &b->type, mp_type_size(&b->type));
    else if (apart && b->path.parts[level].element)
        advise_elements(adviser, b, &b->path.parts[level].type, b->path.parts[level].size);
    else if (apart)
        advise_member(adviser, b, &b->path.parts[level], before, after);
    else if (pattern && same_type)
        advise_elements(adviser, b, &b->type, adviser->finding->stride);
}

/* Which element of the array around `element` an address lies in, counted from that one. */
static int64_t element_index(uint64_t address, uint64_t element, uint64_t size)
{
    return address >= element ? (int64_t)((address - element) / size)
                              : -(int64_t)((element - address - 1) / size) - 1;
}

/* Whether one thread's loop reads several elements of the line that nobody writes. */
static bool is_scanned(const struct adviser *adviser, uint64_t element, uint64_t size)
{
    const struct mp_access *first = adviser->finding->accesses,
                           *end = first + MP_MIN(adviser->count, MAX_MEMBERS);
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
static void advise_scanned_arrays(struct adviser *adviser)
{
    for (size_t i = 0; i < MP_MIN(adviser->count, MAX_MEMBERS) && !adviser->finding->span; i++) {
        struct mp_data_name *data = &adviser->data[i];
        const struct mp_access *access = &adviser->finding->accesses[i];
        size_t level = data->typed && access->op & MP_OP_STORE ? data->path.count : 0;
        while (level && !data->path.parts[level - 1].element)
            level--;
        if (!data->typed || !(access->op & MP_OP_STORE) || level == data->path.count ||
            (!level && !data->in_array))
            continue;
        struct mp_part *member = &data->path.parts[level], *element = level ? member - 1 : NULL;
        uint64_t size = mp_type_size(&member->owner);
        if (!member->name || member->size >= size ||
            !is_scanned(adviser, data->typed_start + (element ? element->offset : 0), size))
            continue;
        const char *name = mp_intern(adviser->strings, member->name),
                   *declared = mp_declared_at(adviser->strings, &member->member, true);
        add_fix(adviser, (struct mp_fix){"move-member", name, declared, adviser->line_size},
                TEXT("Threads scan this array while others write %s in it. Move %s%s out of %s, to "
                     "a line of its own for each writer. Do not pad the elements: that would slow "
                     "the scan.",
                     name, name, at(adviser, declared),
                     mp_type_name(adviser->strings, &member->owner)));
    }
}

static void advise_false_sharing(struct adviser *adviser)
{
    advise_scanned_arrays(adviser);
    if (adviser->advice)
        return;
    const struct mp_access *accesses = adviser->finding->accesses;
    size_t before = SIZE_MAX;
    struct usage last = {0};
    uint64_t samples = 0;
    for (size_t i = 0; i < adviser->count; i++)
        samples += accesses[i].samples;
    for (size_t first = 0, end = 0; first < adviser->count; first = end) {
        size_t named = first;
        for (; end < adviser->count && accesses[end].offset == accesses[first].offset; end++)
            named = adviser->data[end].typed > adviser->data[named].typed ||
                            adviser->data[end].size > adviser->data[named].size
                        ? end
                        : named;
        struct usage usage = usage_of(adviser, named);
        if (!usage.sightings && usage.samples * 50 < samples)
            continue;
        if (before != SIZE_MAX && must_part(last, usage))
            advise_pair(adviser, before, named);
        before = named;
        last = usage;
    }
    if (adviser->advice)
        return;
    adviser->advice =
        adviser->finding->span ? "The threads use different bytes of each line. Give each thread a "
                                 "contiguous range of whole lines."
        : adviser->finding->verdict == MP_MIXED
            ? "Move the bytes marked false to lines of their own."
            : "The threads use different bytes of one line. Move them to separate lines.";
}

static void advise_true_sharing(struct adviser *adviser)
{
    const struct mp_access *accesses = adviser->finding->accesses, *hottest = NULL;
    bool lock = false;
    mp_array_each (access, accesses, adviser->count) {
        lock |= access->lock_code && access->verdict == MP_TRUE_SHARING;
        if (access->verdict == MP_TRUE_SHARING && (!hottest || access->share > hottest->share))
            hottest = access;
    }
    /* Padding is said not to help only where two cores were seen on the same bytes at once. */
    if (!hottest && adviser->advice)
        return;
    const char *name = hottest && hottest->data && adviser->data[hottest - accesses].typed
                           ? hottest->data
                           : "the same bytes";
    const char *remedy =
        lock ? "Take the lock less often, or split it." : "Shard the value or batch the updates.";
    adviser->advice =
        adviser->advice
            ? TEXT("%s The threads will still share %s: padding will not help there. %s",
                   adviser->advice, name, remedy)
            : TEXT("The threads share %s, so padding will not help. %s", name, remedy);
}

static void add_users(struct adviser *adviser, struct mp_member *member, uint64_t address,
                      struct mp_arena *arena)
{
    member->readers = mp_arena_alloc(arena, (adviser->count + 1) * sizeof(uint32_t));
    member->writers = mp_arena_alloc(arena, (adviser->count + 1) * sizeof(uint32_t));
    for (size_t i = 0; i < adviser->count; i++) {
        const struct mp_access *access = &adviser->finding->accesses[i];
        uint32_t *slot = access->op & MP_OP_STORE ? member->writers : member->readers;
        while (*slot && *slot != access->tid)
            slot++;
        if (access->address < address + member->size &&
            access->address + MP_MAX(access->size, 1) > address)
            *slot = access->tid;
    }
}

static void lay_out(struct adviser *adviser, size_t index, struct mp_arena *arena)
{
    struct mp_layout_of *layout = &adviser->finding->layout;
    uint64_t offset, address = adviser->finding->accesses[index].address;
    Dwarf_Die type;
    if (!mp_data_name_record(&adviser->data[index], address, &type, &offset) ||
        !mp_type_is_record(&type) || !mp_declared_at(adviser->strings, &type, true) ||
        adviser->finding->span)
        return;
    *layout = (struct mp_layout_of){mp_type_name(adviser->strings, &type),
                                    mp_declared_at(adviser->strings, &type, true), address - offset,
                                    mp_type_size(&type)};
    for (struct mp_part part = {0};
         layout->count < MAX_MEMBERS && mp_type_next_member(&type, &part);)
        layout->count++;
    layout->members = mp_arena_alloc(arena, layout->count * sizeof(*layout->members));
    struct mp_part part = {0};
    for (size_t i = 0; i < layout->count && mp_type_next_member(&type, &part); i++) {
        layout->members[i] = (struct mp_member){
            part.name, mp_type_name(adviser->strings, &part.type), part.offset, part.size};
        add_users(adviser, &layout->members[i], layout->address + part.offset, arena);
    }
}

static const char *title_of(struct adviser *adviser, struct mp_data_name *data_name)
{
    static const char *const storages[] = {
        [MP_STORAGE_GLOBAL] = "global", [MP_STORAGE_THREAD_LOCAL] = "thread-local"};
    const char *type = data_name->typed ? mp_type_name(adviser->strings, &data_name->type) : NULL;
    if (data_name->variable && data_name->storage <= MP_STORAGE_THREAD_LOCAL &&
        storages[data_name->storage])
        return TEXT("%s%s%s, %s", data_name->variable, type ? ": " : "", type ? type : "",
                    storages[data_name->storage]);
    return type && data_name->object ? TEXT("%s: %s", type, data_name->object) : data_name->object;
}

void mp_advise(struct mp_resolver *resolver, uint64_t line_size, struct mp_finding *finding,
               struct mp_data_name *data, struct mp_arena *arena)
{
    const size_t count = finding->access_count;
    struct adviser adviser = {resolver, &resolver->machine.search.strings, finding, data, count,
                              line_size};
    size_t hottest = 0;
    for (size_t i = 1; i < count; i++)
        if (data[i].typed > data[hottest].typed ||
            (data[i].typed == data[hottest].typed &&
             finding->accesses[i].share > finding->accesses[hottest].share))
            hottest = i;
    finding->object = title_of(&adviser, &data[hottest]);
    if (finding->verdict == MP_UNPROVEN) {
        finding->advice = "There are signs of contention, but too few samples to tell its kind. "
                          "Record for longer.";
        return;
    }
    if (finding->verdict != MP_TRUE_SHARING)
        advise_false_sharing(&adviser);
    advise_true_sharing(&adviser);
    finding->advice = adviser.advice;
    finding->fix_count = adviser.fix_count;
    finding->fixes = memcpy(mp_arena_alloc(arena, adviser.fix_count * sizeof(*adviser.fixes)),
                            adviser.fixes, adviser.fix_count * sizeof(*adviser.fixes));
    lay_out(&adviser, hottest, arena);
}

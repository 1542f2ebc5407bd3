#include "analysis/contention/idiom.h"

#include "analysis/contention/usage.h"

/* Data is read mostly if its lock is taken to read at least this many times as often as to write.
 */
enum { MOSTLY = 4, MAX_MEMBERS = 64 };

/* How one datum is accessed. Threads are bits, by a hash. */
struct habits {
    uint64_t writers, readers;
    uint64_t read_locks, write_locks; /* samples and hits */
    bool counts_references, on_lock;
    bool updates;   /* some write depends on the old value */
    bool stores;    /* some write does not */
    bool atomic;    /* some write is */
    bool variables; /* some store is not of a constant */
    const char *write_line;
    bool several_write_lines;
};

static bool is_called_reference_count(const char *name)
{
    static const char *const forms[] = {"refcnt", "refcount", "ref_count", "ref_cnt", "use_count"};
    const char *member = name;
    for (const char *at = name; *at; at++)
        member = strchr(".>", *at) ? at + 1 : member;
    bool found = MP_IS_ANY(member, "ref", "refs", "refs_", "nrefs", "references");
    for (size_t i = 0; i < MP_COUNT(forms); i++)
        found |= strcasestr(member, forms[i]) != NULL;
    return found;
}

/* A load and a store of one thread on one source line are an update, as in unoptimised code. */
static bool follows_load(const struct mp_named_line *line, size_t store)
{
    const struct mp_access *write = &line->finding->accesses[store];
    mp_array_each (access, line->finding->accesses, line->finding->access_count)
        if (access->op == MP_OP_LOAD && access->offset == write->offset &&
            access->tid == write->tid && access->srcline == write->srcline &&
            access->symbol == write->symbol)
            return true;
    return false;
}

static void add_write(const struct mp_named_line *line, size_t index, struct mp_site *site,
                      struct habits *habits)
{
    const struct mp_access *access = &line->finding->accesses[index];
    struct mp_insn insn;
    const bool decoded = mp_site_decode(site, &insn) && insn.operand_count;
    /* On x86 an ordered store is an exchange, the one atomic instruction that sets no flags. */
    const bool exchanges = decoded && access->locked && !insn.sets_flags &&
                           mp_site_arch(site, &(uint64_t){0}) == &mp_arch_x86_64;
    const bool stores = exchanges || (access->op == MP_OP_STORE && !follows_load(line, index));
    habits->stores |= stores;
    habits->updates |= !stores;
    habits->atomic |= access->locked;
    habits->variables |= !decoded || exchanges || insn.stored_reg != MP_NO_REG || access->size > 4;
    habits->several_write_lines |= habits->writers && habits->write_line != access->srcline;
    habits->write_line = access->srcline;
    habits->writers |= UINT64_C(1) << access->tid % 64;
}

static struct habits habits_of(const struct mp_named_line *line, size_t index)
{
    struct habits habits = {0};
    for (size_t i = 0; i < line->finding->access_count; i++) {
        const struct mp_access *access = &line->finding->accesses[i];
        /* A lock's other words may have no name that joins them to it. */
        if ((!mp_is_same_datum(line, i, index) &&
             !(access->on_lock && line->finding->accesses[index].on_lock)) ||
            mp_checks_nil(line, i))
            continue;
        struct mp_site *site = mp_site_at(&line->resolver->sites, line->where[i].site);
        const unsigned roles = mp_site_inlined_roles(site);
        habits.read_locks += roles & MP_FUNCTION_READ_LOCK ? access->samples + access->hits : 0;
        habits.write_locks += roles & MP_FUNCTION_WRITE_LOCK ? access->samples + access->hits : 0;
        habits.on_lock |= access->on_lock;
        habits.counts_references |=
            line->data[i].counts_references || roles & MP_FUNCTION_COUNTS_REFERENCES ||
            (access->locked && access->data && is_called_reference_count(access->data));
        if (access->op & MP_OP_STORE)
            add_write(line, i, site, &habits);
        else
            habits.readers |= UINT64_C(1) << access->tid % 64;
    }
    return habits;
}

/* A ring has a buffer, and another index of the same type. */
static bool is_in_ring(struct mp_data_name *data)
{
    struct mp_part *index = data->typed ? mp_path_end(&data->path) : NULL;
    size_t indices = 0, buffers = 0, count = 0;
    Dwarf_Die target;
    for (struct mp_part part = {0}; index && index->name && count++ < MAX_MEMBERS &&
                                    mp_type_next_member(&index->owner, &part);) {
        const char *type = dwarf_diename(&part.type);
        indices += mp_types_match(&part.type, &index->type);
        buffers += (mp_type_is_array(&part.type) && part.size > 128) ||
                   mp_type_pointee(&part.type, &target) ||
                   mp_type_traits(&part.type) & MP_TRAIT_SEQUENCE ||
                   (type && strstr(type, "array<"));
    }
    return indices >= 2 && buffers;
}

enum mp_idiom mp_find_idiom(const struct mp_named_line *line, size_t index)
{
    const struct habits habits = habits_of(line, index);
    struct mp_data_name *data = &line->data[index];
    const bool is_flag = data->typed ? mp_type_traits(mp_datum_type(data)) & MP_TRAIT_FLAG
                                     : data->field && strcmp(data->field->type, "boolean") == 0;
    const bool several_writers = mp_has_several(habits.writers);
    if (habits.counts_references)
        return MP_IDIOM_REFERENCE_COUNT;
    if (habits.read_locks && habits.read_locks >= MOSTLY * habits.write_locks)
        return MP_IDIOM_READ_LOCK;
    /* A lock of the user's own is taken atomically in one place, and stored to in another. */
    if (habits.on_lock ||
        (several_writers && habits.atomic && habits.stores && habits.several_write_lines &&
         (habits.updates || is_flag || habits.readers)))
        return MP_IDIOM_LOCK;
    if (habits.stores && !habits.updates && (is_flag || !habits.variables || several_writers))
        return MP_IDIOM_FLAG;
    if (habits.writers && !several_writers && habits.readers & ~habits.writers)
        return is_in_ring(data) ? MP_IDIOM_RING_INDEX : MP_IDIOM_SINGLE_WRITER;
    return several_writers && !habits.stores ? MP_IDIOM_COUNTER : MP_IDIOM_UNKNOWN;
}

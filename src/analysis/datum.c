#include "analysis/datum.h"

#include "analysis/site.h"
#include "base/file.h"
#include "symbols/referent.h"
#include "symbols/variables.h"

#include <inttypes.h>

static bool is_users(struct mp_site *site)
{
    if (mp_is_runtime_library(site->path) || mp_is_outline_atomic(mp_site_function(site)))
        return false;
    const struct mp_frame *frame = mp_site_frame(site, true);
    const char *name = frame ? NULL : mp_site_function(site);
    return frame ? !mp_is_system_source(frame->file)
                 : !name || !(mp_starts_with(name, "std::") || strstr(name, "pthread_"));
}

struct mp_clue mp_clue_of(struct mp_profile *profile, struct mp_space *space, uint64_t ip,
                          const uint64_t *callers, uint64_t address)
{
    struct mp_map *map = mp_machine_map(&profile->machine, space, address);
    struct mp_clue clue = {mp_machine_locate(&profile->machine, space, map, address), address,
                           map ? map->path : NULL, mp_site_find(profile, space, ip),
                           .area = mp_area_at(profile, space, map)};
    if (!callers[0] || is_users(mp_site_at(profile, clue.site)))
        return clue;
    for (size_t i = 0; i < MP_MAX_CALLERS && callers[i] && !clue.caller; i++) {
        uint32_t site = mp_site_find(profile, space, callers[i] - 1);
        clue.caller = is_users(mp_site_at(profile, site)) ? site + 1 : 0;
    }
    return clue;
}

static const char *plus_offset(struct mp_profile *profile, const char *name, uint64_t offset)
{
    return offset ? mp_profile_text(profile, "%s+%#" PRIx64, name, offset) : name;
}

static void find_path(struct mp_profile *profile, const struct mp_clue *clue, Dwarf_Die type,
                      uint64_t start, struct mp_datum *datum)
{
    datum->typed = true;
    datum->type = type;
    datum->typed_start = start;
    mp_type_path(&profile->machine.search.strings, &type, clue->address - start, clue->size, false,
                 &datum->path);
}

/* The bytes within a lock or another wrapper go by its name. Others that no member covers keep
 * their offset. */
static const char *add_remainder(struct mp_profile *profile, const struct mp_clue *clue,
                                 struct mp_datum *datum, const char *name)
{
    struct mp_part *last = datum->path.count ? &datum->path.parts[datum->path.count - 1] : NULL;
    Dwarf_Die *type = last ? &last->type : &datum->type;
    bool opaque =
        !mp_type_is_record(type) || !mp_declared_at(&profile->machine.search.strings, type, true);
    return opaque ? name
                  : plus_offset(profile, name,
                                clue->address - datum->typed_start - (last ? last->offset : 0));
}

static void name_variable(struct mp_profile *profile, const struct mp_clue *clue,
                          struct mp_binary *binary, struct mp_symbol *symbol,
                          struct mp_datum *datum)
{
    struct mp_strings *strings = &profile->machine.search.strings;
    struct mp_site *site = mp_site_at(profile, clue->caller ? clue->caller - 1 : clue->site);
    struct mp_variable variable;
    uint64_t hint = 0;
    if (site->binary == binary)
        mp_site_address(site, &hint);
    datum->size = symbol->size;
    datum->variable = mp_symbol_name(binary, symbol);
    if (mp_find_global(binary, symbol->start, datum->storage == MP_STORAGE_THREAD_LOCAL, hint,
                       &variable)) {
        /* C compilers decorate a function's statics, as in "calls.0". */
        if (!mp_starts_with(symbol->raw_name, "_Z") && !mp_starts_with(symbol->raw_name, "_R") &&
            dwarf_diename(&variable.die))
            datum->variable = mp_intern(strings, dwarf_diename(&variable.die));
        datum->declared = mp_declared_at(strings, &variable.die, false);
        find_path(profile, clue, variable.type, datum->start, datum);
        datum->name = add_remainder(
            profile, clue, datum,
            mp_profile_text(profile, "%s%s", datum->variable, mp_path_text(strings, &datum->path)));
    } else {
        datum->name = plus_offset(profile, datum->variable, clue->address - datum->start);
    }
    datum->object = datum->variable;
}

static bool name_global(struct mp_profile *profile, const struct mp_clue *clue,
                        struct mp_datum *datum)
{
    const struct mp_image image = mp_granule_of(&profile->machine, clue->location)->image;
    if (!image.binary)
        return false;
    struct mp_symbol *symbol = mp_binary_object(image.binary, clue->address - image.bias);
    datum->storage = MP_STORAGE_GLOBAL;
    datum->object = mp_profile_text(profile, "data of %s", mp_basename(image.binary->path));
    if (symbol) {
        datum->start = symbol->start + image.bias;
        name_variable(profile, clue, image.binary, symbol, datum);
    }
    return true;
}

/* The program's own thread-locals end at the thread pointer, or on arm64 start just above it. */
static uint64_t tls_start(const struct mp_binary *program, uint64_t thread_pointer)
{
    const GElf_Phdr *tls = &program->tls;
    uint64_t low_bits = MP_MAX(tls->p_align, 1) - 1;
    GElf_Ehdr header;
    if (gelf_getehdr(program->elf, &header) && header.e_machine == EM_AARCH64)
        return thread_pointer + 16 + ((tls->p_vaddr - 16) & low_bits);
    return thread_pointer - tls->p_memsz - (-(tls->p_memsz + tls->p_vaddr) & low_bits);
}

static bool name_thread_local(struct mp_profile *profile, const struct mp_clue *clue,
                              const struct mp_area *area, struct mp_datum *datum)
{
    if (!area || !area->program || !mp_binary_open(area->program))
        return false;
    const GElf_Phdr *tls = &area->program->tls;
    uint64_t start = tls_start(area->program, area->thread_pointer);
    if (clue->address - start >= tls->p_memsz)
        return false;
    struct mp_symbol *symbol = mp_binary_thread_local(area->program, clue->address - start);
    datum->storage = MP_STORAGE_THREAD_LOCAL;
    datum->object = mp_profile_text(profile, "thread-local storage of thread %u", area->tid);
    if (symbol) {
        datum->start = start + symbol->start;
        name_variable(profile, clue, area->program, symbol, datum);
    }
    return true;
}

static const struct mp_referent *referent_at(struct mp_profile *profile, uint32_t index,
                                             bool argument)
{
    struct mp_site *site = mp_site_at(profile, index);
    uint64_t address;
    struct mp_referent referent;
    if (!site->referent_known && mp_site_address(site, &address) &&
        mp_find_referent(site->binary, address, argument, &referent))
        site->referent = memcpy(mp_arena_alloc(&profile->machine.arena, sizeof(referent)),
                                &referent, sizeof(referent));
    site->referent_known = true;
    return site->referent;
}

/* An object of `size` bytes that starts here must fit its block. */
static bool place_in_block(struct mp_datum *datum, uint64_t start, uint64_t size)
{
    uint64_t offset = start - datum->start;
    datum->in_array = datum->size >= 2 * size && offset % size == 0 && datum->size % size == 0;
    return !datum->size || (offset < datum->size && size <= datum->size - offset);
}

/*
 * An index into an array leaves the element unknown, so the referent becomes any one of them. A
 * displacement beyond the first may belong to the next variable, as that of next[i - 1] does.
 */
static bool take_any_element(struct mp_profile *profile, struct mp_referent *referent)
{
    size_t rank = mp_type_strip_arrays(&referent->type);
    if (!rank)
        return !referent->direct || mp_type_is_record(&referent->type);
    if (!referent->name || referent->offset >= mp_type_size(&referent->type))
        return false;
    for (rank += !referent->direct; rank; rank--)
        referent->name = mp_profile_text(profile, "%s[*]", referent->name);
    referent->direct = true;
    referent->indexed = false;
    struct mp_path path;
    mp_type_path(&profile->machine.search.strings, &referent->type, referent->offset, 0, true,
                 &path);
    for (size_t i = 0; i < path.count; i++)
        referent->indexed |= path.parts[i].element;
    return true;
}

static bool name_by_referent(struct mp_profile *profile, const struct mp_clue *clue,
                             struct mp_referent referent, struct mp_datum *datum)
{
    const char *variable = referent.direct ? referent.name : NULL;
    if (referent.indexed && !take_any_element(profile, &referent))
        return false;
    bool open_ended = mp_type_is_open_ended(&referent.type); /* and so never one of an array */
    uint64_t size = mp_type_size(&referent.type), start = clue->address - referent.offset;
    if (!size)
        return false;
    if (referent.indexed && datum->size == size) {
        start = datum->start;
        referent.indexed = false;
    } else if (referent.indexed && mp_type_is_record(&referent.type)) {
        /* The index may step through such objects, or through an array within one. */
        if (open_ended || !datum->size || datum->size % size || (start - datum->start) % size)
            return false;
    }
    if ((int64_t)(clue->address - start) < 0)
        return false;
    if (clue->address - start >= size && !open_ended) {
        /* What follows a struct may be the next one, or the rest of a type derived from it. */
        if (mp_type_is_record(&referent.type) || !datum->size || datum->size % size ||
            (start - datum->start) % size)
            return false;
        start += referent.offset / size * size;
        referent.indexed = true;
    }
    if (!place_in_block(datum, start, size))
        return false;
    find_path(profile, clue, referent.type, start, datum);
    datum->name =
        add_remainder(profile, clue, datum,
                      mp_referent_text(&profile->machine.search.strings, &referent, &datum->path));
    datum->variable = variable;
    return true;
}

/* A lock or an atomic is handed to its function, which touches the word that it starts with. */
static bool name_by_argument(struct mp_profile *profile, const struct mp_clue *clue,
                             struct mp_datum *datum)
{
    const struct mp_referent *argument =
        clue->caller ? referent_at(profile, clue->caller - 1, true) : NULL;
    const char *callee = mp_site_function(mp_site_at(profile, clue->site));
    if (!argument || !callee ||
        !(strstr(callee, "atomic") || mp_is_outline_atomic(callee) ||
          (strstr(callee, "pthread_") && clue->locked) || strstr(callee, "pthread_spin_")))
        return false;
    struct mp_datum named = *datum;
    if (!name_by_referent(profile, clue, *argument, &named) || !named.path.count)
        return false;
    /* If the member is the user's own struct, the lock may lie anywhere in it. */
    struct mp_part *last = &named.path.parts[named.path.count - 1];
    if (last->offset != clue->address - named.typed_start)
        return false;
    /* A shared_ptr or a unique_lock touches what it points to. */
    const char *type = mp_type_name(&profile->machine.search.strings, &last->type);
    if (strchr(type, '<') && !strstr(type, "atomic"))
        return false;
    *datum = named;
    return true;
}

/* libstdc++ keeps the value of a list, a map or a make_shared() as raw bytes within a node. */
static bool unwrap_node(struct mp_profile *profile, uint64_t address, Dwarf_Die *type,
                        uint64_t *start)
{
    Dwarf_Die node = *type;
    struct mp_path path;
    mp_type_path(&profile->machine.search.strings, &node, address - *start, 0, true, &path);
    for (struct mp_part *part = path.parts; part < path.parts + path.count; part++) {
        const char *name = part->element ? NULL : dwarf_diename(&part->member);
        if (name && strcmp(name, "_M_storage") == 0) {
            *start += part->offset;
            return mp_allocated_type(&node, type) && mp_type_size(type) == part->size;
        }
    }
    return false;
}

static bool name_by_container(struct mp_profile *profile, const struct mp_clue *clue,
                              struct mp_datum *datum)
{
    if (!datum->origin || !datum->origin->typed)
        return false;
    Dwarf_Die type = datum->origin->type;
    uint64_t size = mp_type_size(&type), index = size ? (clue->address - datum->start) / size : 0;
    if (!size || datum->size % size || !place_in_block(datum, datum->start + index * size, size))
        return false;
    struct mp_strings *strings = &profile->machine.search.strings;
    uint64_t start = datum->start + index * size;
    bool node = mp_type_name(strings, &type)[0] == '_' && !mp_declared_at(strings, &type, true);
    if (node && !unwrap_node(profile, clue->address, &type, &start))
        return false;
    find_path(profile, clue, type, start, datum);
    const char *name = mp_referent_text(strings, &(struct mp_referent){type}, &(struct mp_path){0});
    name = datum->in_array ? mp_profile_text(profile, "%s[%" PRIu64 "]", name, index) : name;
    datum->name =
        add_remainder(profile, clue, datum,
                      mp_profile_text(profile, "%s%s", name, mp_path_text(strings, &datum->path)));
    return true;
}

static void name_by_code(struct mp_profile *profile, const struct mp_clue *clue,
                         struct mp_datum *datum)
{
    /* Where the C library has debug information, its parameters would name the user's data. */
    const struct mp_referent *found = mp_is_runtime_library(mp_site_at(profile, clue->site)->path)
                                          ? NULL
                                          : referent_at(profile, clue->site, false);
    Dwarf_Die type = found ? found->type : (Dwarf_Die){0};
    /* A library's own types, such as an atomic's base class, say nothing of whose member this is.
     */
    bool is_record = found && mp_type_is_record(&type);
    bool users = is_record && mp_declared_at(&profile->machine.search.strings, &type, true);
    if ((users && name_by_referent(profile, clue, *found, datum)) ||
        name_by_argument(profile, clue, datum) || name_by_container(profile, clue, datum))
        return;
    if (found && !clue->caller && found->name &&
        (found->direct || !is_record || strcmp(found->name, "this") != 0))
        name_by_referent(profile, clue, *found, datum);
}

static const char *name_mapping(struct mp_profile *profile, const struct mp_clue *clue)
{
    if (!clue->mapping)
        return NULL;
    if (mp_granule_of(&profile->machine, clue->location)->shared)
        return mp_starts_with(clue->mapping, "/dev/zero")
                   ? "shared anonymous memory"
                   : mp_profile_text(profile, "shared mapping of %s", clue->mapping);
    return strcmp(clue->mapping, "//anon") == 0 ? "anonymous memory" : clue->mapping;
}

void mp_datum_find(struct mp_profile *profile, const struct mp_clue *clue, struct mp_datum *datum)
{
    const struct mp_block *block = mp_table_find(&profile->memory.blocks, MP_KEY(clue->block));
    const struct mp_area *area = clue->area ? &profile->memory.areas.at[clue->area - 1] : NULL;
    memset(datum, 0, offsetof(struct mp_datum, path.parts));
    if (name_global(profile, clue, datum) || name_thread_local(profile, clue, area, datum))
        return;
    if (block && clue->address - block->address < block->size) {
        datum->storage = MP_STORAGE_HEAP;
        datum->start = block->address;
        datum->size = block->size;
        datum->origin = mp_origin_describe(profile, block);
        datum->object = mp_profile_text(
            profile, "%s from %s", block->mapped ? "mapping" : "heap block",
            datum->origin->call_count ? datum->origin->calls[0] : "an unknown place");
    } else if ((area && area->stack && clue->address < area->thread_pointer) ||
               (clue->mapping && strcmp(clue->mapping, "[stack]") == 0)) {
        datum->storage = MP_STORAGE_STACK;
        datum->object = mp_profile_text(
            profile, "stack of thread %u",
            area ? area->tid : mp_granule_of(&profile->machine, clue->location)->pid);
    } else {
        const char *mapping = name_mapping(profile, clue);
        datum->object = mapping ? mp_intern(&profile->machine.search.strings, mapping) : NULL;
    }
    name_by_code(profile, clue, datum);
    if (!datum->name && datum->size)
        datum->name = mp_profile_text(profile, "block+%#" PRIx64, clue->address - datum->start);
}

bool mp_datum_record(const struct mp_datum *datum, uint64_t address, Dwarf_Die *type,
                     uint64_t *offset)
{
    *type = datum->type;
    *offset = address - datum->typed_start;
    uint64_t start = 0;
    for (const struct mp_part *part = datum->path.parts;
         datum->typed && part < datum->path.parts + datum->path.count; part++) {
        if (part->name) {
            *type = part->owner;
            *offset = address - datum->typed_start - start;
        }
        start = part->offset;
    }
    return datum->typed;
}

#include "profile/data_name.h"

#include "base/file.h"
#include "profile/site.h"
#include "symbols/dwarf/operand_variable.h"
#include "symbols/dwarf/variables.h"

#include <inttypes.h>

static bool is_user_code(struct mp_site *site)
{
    if (mp_is_runtime_library(site->path) || mp_is_outline_atomic(mp_site_function(site)))
        return false;
    const struct mp_frame *frame = mp_site_frame(site, true);
    return frame ? !mp_is_system_source(frame->file) : !(mp_site_roles(site) & MP_FUNCTION_LIBRARY);
}

struct mp_data_access mp_data_access_of(struct mp_resolver *resolver, struct mp_space *space,
                                        uint64_t ip, const uint64_t *callers, uint64_t address)
{
    struct mp_map *map = mp_machine_map(&resolver->machine, space, address);
    struct mp_data_access access = {mp_machine_locate(&resolver->machine, space, map, address),
                                    address, map ? map->path : NULL,
                                    mp_site_find(&resolver->sites, space, ip),
                                    .area = mp_area_at(&resolver->memory, space, map)};
    if (!callers[0] || is_user_code(mp_site_at(&resolver->sites, access.site)))
        return access;
    for (size_t i = 0; i < MP_MAX_CALLERS && callers[i] && !access.caller; i++) {
        uint32_t site = mp_site_find(&resolver->sites, space, callers[i] - 1);
        access.caller = is_user_code(mp_site_at(&resolver->sites, site)) ? site + 1 : 0;
    }
    return access;
}

struct mp_data_access mp_sampled_access(struct mp_resolver *resolver, const struct mp_step *step)
{
    const struct mp_sample *sample = step->sample;
    struct mp_data_access access = mp_data_access_of(
        resolver, step->space, sample->ip, sample->extra.callers, mp_sample_object(sample));
    access.block = sample->extra.block;
    access.size = sample->extra.size;
    access.locked = step->source.locked;
    return access;
}

static const char *plus_offset(struct mp_resolver *resolver, const char *name, uint64_t offset)
{
    return offset ? mp_resolver_text(resolver, "%s+%#" PRIx64, name, offset) : name;
}

static void find_path(struct mp_resolver *resolver, const struct mp_data_access *access,
                      Dwarf_Die type, uint64_t start, struct mp_data_name *data)
{
    data->typed = true;
    data->type = type;
    data->typed_start = start;
    mp_type_path(&resolver->machine.search.strings, &type, access->address - start, access->size,
                 false, &data->path);
}

/*
 * Appends the offset of bytes that no member covers. Bytes within a lock or another library wrapper
 * get none: they go by the wrapper's name.
 */
static const char *add_remainder(struct mp_resolver *resolver, const struct mp_data_access *access,
                                 struct mp_data_name *data, const char *name)
{
    struct mp_part *last = data->path.count ? &data->path.parts[data->path.count - 1] : NULL;
    Dwarf_Die *type = last ? &last->type : &data->type;
    bool opaque =
        !mp_type_is_record(type) || !mp_declared_at(&resolver->machine.search.strings, type, true);
    return opaque ? name
                  : plus_offset(resolver, name,
                                access->address - data->typed_start - (last ? last->offset : 0));
}

static void name_variable(struct mp_resolver *resolver, const struct mp_data_access *access,
                          struct mp_binary *binary, struct mp_symbol *symbol,
                          struct mp_data_name *data)
{
    struct mp_strings *strings = &resolver->machine.search.strings;
    struct mp_site *site =
        mp_site_at(&resolver->sites, access->caller ? access->caller - 1 : access->site);
    struct mp_variable variable;
    uint64_t hint = 0;
    if (site->binary == binary)
        mp_site_address(site, &hint);
    data->size = symbol->size;
    data->variable = mp_symbol_name(binary, symbol);
    if (mp_find_global(binary, symbol->start, data->storage == MP_STORAGE_THREAD_LOCAL, hint,
                       &variable)) {
        /* C compilers decorate a function's statics, as in "calls.0". */
        if (!mp_starts_with(symbol->raw_name, "_Z") && !mp_starts_with(symbol->raw_name, "_R") &&
            dwarf_diename(&variable.die))
            data->variable = mp_intern(strings, dwarf_diename(&variable.die));
        data->declared = mp_declared_at(strings, &variable.die, false);
        find_path(resolver, access, variable.type, data->start, data);
        data->name = add_remainder(
            resolver, access, data,
            mp_resolver_text(resolver, "%s%s", data->variable, mp_path_text(strings, &data->path)));
    } else {
        data->name = plus_offset(resolver, data->variable, access->address - data->start);
    }
    data->object = data->variable;
}

static bool name_global(struct mp_resolver *resolver, const struct mp_data_access *access,
                        struct mp_data_name *data)
{
    const struct mp_image image = mp_granule_of(&resolver->machine, access->location)->image;
    if (!image.binary)
        return false;
    struct mp_symbol *symbol = mp_binary_object(image.binary, access->address - image.bias);
    data->storage = MP_STORAGE_GLOBAL;
    data->object = mp_resolver_text(resolver, "data of %s", mp_basename(image.binary->path));
    if (symbol) {
        data->start = symbol->start + image.bias;
        name_variable(resolver, access, image.binary, symbol, data);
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

static bool name_thread_local(struct mp_resolver *resolver, const struct mp_data_access *access,
                              const struct mp_area *area, struct mp_data_name *data)
{
    if (!area || !area->program || !mp_binary_open(area->program))
        return false;
    const GElf_Phdr *tls = &area->program->tls;
    uint64_t start = tls_start(area->program, area->thread_pointer);
    if (access->address - start >= tls->p_memsz)
        return false;
    struct mp_symbol *symbol = mp_binary_thread_local(area->program, access->address - start);
    data->storage = MP_STORAGE_THREAD_LOCAL;
    data->object = mp_resolver_text(resolver, "thread-local storage of thread %u", area->tid);
    if (symbol) {
        data->start = start + symbol->start;
        name_variable(resolver, access, area->program, symbol, data);
    }
    return true;
}

static const struct mp_operand_variable *operand_at(struct mp_resolver *resolver, uint32_t index,
                                                    bool argument)
{
    struct mp_site *site = mp_site_at(&resolver->sites, index);
    uint64_t address;
    struct mp_operand_variable operand;
    if (!site->operand_variable_known && mp_site_address(site, &address) &&
        mp_find_operand_variable(site->binary, address, argument, &operand))
        site->operand_variable = memcpy(mp_arena_alloc(&resolver->machine.arena, sizeof(operand)),
                                        &operand, sizeof(operand));
    site->operand_variable_known = true;
    return site->operand_variable;
}

/* Sets `in_array`, and tells whether an object of `size` bytes at `start` fits in its block. */
static bool place_in_block(struct mp_data_name *data, uint64_t start, uint64_t size)
{
    uint64_t offset = start - data->start;
    data->in_array = data->size >= 2 * size && offset % size == 0 && data->size % size == 0;
    return !data->size || (offset < data->size && size <= data->size - offset);
}

/*
 * An index into an array leaves the element unknown, so the variable becomes "name[*]". That fails
 * for a displacement beyond the first element, which may belong to the next variable, as that of
 * next[i - 1] does.
 */
static bool take_any_element(struct mp_resolver *resolver, struct mp_operand_variable *operand)
{
    size_t rank = mp_type_strip_arrays(&operand->type);
    if (!rank)
        return !operand->direct || mp_type_is_record(&operand->type);
    if (!operand->name || operand->offset >= mp_type_size(&operand->type))
        return false;
    for (rank += !operand->direct; rank; rank--)
        operand->name = mp_resolver_text(resolver, "%s[*]", operand->name);
    operand->direct = true;
    operand->indexed = false;
    struct mp_path path;
    mp_type_path(&resolver->machine.search.strings, &operand->type, operand->offset, 0, true,
                 &path);
    for (size_t i = 0; i < path.count; i++)
        operand->indexed |= path.parts[i].element;
    return true;
}

static bool name_by_operand(struct mp_resolver *resolver, const struct mp_data_access *access,
                            struct mp_operand_variable operand, struct mp_data_name *data)
{
    const char *variable = operand.direct ? operand.name : NULL;
    if (operand.indexed && !take_any_element(resolver, &operand))
        return false;
    /* An open-ended struct is never an element of an array. */
    bool open_ended = mp_type_is_open_ended(&operand.type);
    uint64_t size = mp_type_size(&operand.type), start = access->address - operand.offset;
    if (!size)
        return false;
    if (operand.indexed && data->size == size) {
        start = data->start;
        operand.indexed = false;
    } else if (operand.indexed && mp_type_is_record(&operand.type)) {
        /* The index may step through such objects, or through an array within one. */
        if (open_ended || !data->size || data->size % size || (start - data->start) % size)
            return false;
    }
    if ((int64_t)(access->address - start) < 0)
        return false;
    if (access->address - start >= size && !open_ended) {
        /* What follows a struct may be the next one, or the rest of a type derived from it. */
        if (mp_type_is_record(&operand.type) || !data->size || data->size % size ||
            (start - data->start) % size)
            return false;
        start += operand.offset / size * size;
        operand.indexed = true;
    }
    if (!place_in_block(data, start, size))
        return false;
    find_path(resolver, access, operand.type, start, data);
    data->name = add_remainder(
        resolver, access, data,
        mp_operand_variable_text(&resolver->machine.search.strings, &operand, &data->path));
    data->variable = variable;
    return true;
}

/* Names a lock or an atomic by the argument of its function, which accesses its first word. */
static bool name_by_argument(struct mp_resolver *resolver, const struct mp_data_access *access,
                             struct mp_data_name *data)
{
    const struct mp_operand_variable *argument =
        access->caller ? operand_at(resolver, access->caller - 1, true) : NULL;
    struct mp_site *callee = mp_site_at(&resolver->sites, access->site);
    unsigned roles = mp_site_roles(callee);
    if (!argument ||
        !(roles & MP_FUNCTION_ATOMIC || mp_is_outline_atomic(mp_site_function(callee)) ||
          (roles & MP_FUNCTION_THREADING && access->locked)))
        return false;
    struct mp_data_name named = *data;
    if (!name_by_operand(resolver, access, *argument, &named) || !named.path.count)
        return false;
    /* If the member is the user's own struct, the lock may lie anywhere in it. */
    struct mp_part *last = &named.path.parts[named.path.count - 1];
    if (last->offset != access->address - named.typed_start)
        return false;
    /* A shared_ptr or a unique_lock accesses what it points to, not itself. */
    const char *type = mp_type_name(&resolver->machine.search.strings, &last->type);
    if (strchr(type, '<') && !strstr(type, "atomic"))
        return false;
    *data = named;
    return true;
}

/* libstdc++ keeps the value of a list, a map or a make_shared() as raw bytes within a node. */
static bool unwrap_node(struct mp_resolver *resolver, uint64_t address, Dwarf_Die *type,
                        uint64_t *start)
{
    Dwarf_Die node = *type;
    struct mp_path path;
    mp_type_path(&resolver->machine.search.strings, &node, address - *start, 0, true, &path);
    for (struct mp_part *part = path.parts; part < path.parts + path.count; part++) {
        const char *name = part->element ? NULL : dwarf_diename(&part->member);
        if (name && strcmp(name, "_M_storage") == 0) {
            *start += part->offset;
            return mp_allocated_type(&node, type) && mp_type_size(type) == part->size;
        }
    }
    return false;
}

static bool name_by_container(struct mp_resolver *resolver, const struct mp_data_access *access,
                              struct mp_data_name *data)
{
    if (!data->origin || !data->origin->typed)
        return false;
    Dwarf_Die type = data->origin->type;
    uint64_t size = mp_type_size(&type), index = size ? (access->address - data->start) / size : 0;
    if (!size || data->size % size || !place_in_block(data, data->start + index * size, size))
        return false;
    struct mp_strings *strings = &resolver->machine.search.strings;
    uint64_t start = data->start + index * size;
    bool node = mp_type_name(strings, &type)[0] == '_' && !mp_declared_at(strings, &type, true);
    if (node && !unwrap_node(resolver, access->address, &type, &start))
        return false;
    find_path(resolver, access, type, start, data);
    const char *name = mp_operand_variable_text(strings, &(struct mp_operand_variable){type},
                                                &(struct mp_path){0});
    name = data->in_array ? mp_resolver_text(resolver, "%s[%" PRIu64 "]", name, index) : name;
    data->name =
        add_remainder(resolver, access, data,
                      mp_resolver_text(resolver, "%s%s", name, mp_path_text(strings, &data->path)));
    return true;
}

static void name_by_code(struct mp_resolver *resolver, const struct mp_data_access *access,
                         struct mp_data_name *data)
{
    /* Where the C library has debug information, its parameters would name the user's data. */
    const struct mp_operand_variable *found =
        mp_is_runtime_library(mp_site_at(&resolver->sites, access->site)->path)
            ? NULL
            : operand_at(resolver, access->site, false);
    Dwarf_Die type = found ? found->type : (Dwarf_Die){0};
    /* A library's type, such as an atomic's base class, does not tell whose member this is. */
    bool is_record = found && mp_type_is_record(&type);
    bool is_user_type = is_record && mp_declared_at(&resolver->machine.search.strings, &type, true);
    if ((is_user_type && name_by_operand(resolver, access, *found, data)) ||
        name_by_argument(resolver, access, data) || name_by_container(resolver, access, data))
        return;
    if (found && !access->caller && found->name &&
        (found->direct || !is_record || strcmp(found->name, "this") != 0))
        name_by_operand(resolver, access, *found, data);
}

static const char *name_mapping(struct mp_resolver *resolver, const struct mp_data_access *access)
{
    if (!access->mapping)
        return NULL;
    if (mp_granule_of(&resolver->machine, access->location)->shared)
        return mp_starts_with(access->mapping, "/dev/zero")
                   ? "shared anonymous memory"
                   : mp_resolver_text(resolver, "shared mapping of %s", access->mapping);
    return strcmp(access->mapping, "//anon") == 0 ? "anonymous memory" : access->mapping;
}

void mp_data_name_find(struct mp_resolver *resolver, const struct mp_data_access *access,
                       struct mp_data_name *data)
{
    const struct mp_block *block = mp_table_find(&resolver->memory.blocks, MP_KEY(access->block));
    const struct mp_area *area = access->area ? &resolver->memory.areas.at[access->area - 1] : NULL;
    memset(data, 0, offsetof(struct mp_data_name, path.parts));
    if (name_global(resolver, access, data) || name_thread_local(resolver, access, area, data))
        return;
    if (block && access->address - block->address < block->size) {
        data->storage = MP_STORAGE_HEAP;
        data->start = block->address;
        data->size = block->size;
        data->mapped = block->mapped;
        data->origin = mp_origin_describe(&resolver->memory, block);
        data->object = mp_resolver_text(
            resolver, "%s from %s", block->mapped ? "mapping" : "heap block",
            data->origin->call_count ? data->origin->calls[0] : "an unknown place");
    } else if ((area && area->stack && access->address < area->thread_pointer) ||
               (access->mapping && strcmp(access->mapping, "[stack]") == 0)) {
        data->storage = MP_STORAGE_STACK;
        data->object = mp_resolver_text(
            resolver, "stack of thread %u",
            area ? area->tid : mp_granule_of(&resolver->machine, access->location)->pid);
    } else {
        const char *mapping = name_mapping(resolver, access);
        data->object = mapping ? mp_intern(&resolver->machine.search.strings, mapping) : NULL;
    }
    name_by_code(resolver, access, data);
    if (!data->name && data->size)
        data->name = mp_resolver_text(resolver, "block+%#" PRIx64, access->address - data->start);
}

bool mp_data_name_record(const struct mp_data_name *data, uint64_t address, Dwarf_Die *type,
                         uint64_t *offset)
{
    *type = data->type;
    *offset = address - data->typed_start;
    uint64_t start = 0;
    for (const struct mp_part *part = data->path.parts;
         data->typed && part < data->path.parts + data->path.count; part++) {
        if (part->name) {
            *type = part->owner;
            *offset = address - data->typed_start - start;
        }
        start = part->offset;
    }
    return data->typed;
}

bool mp_data_name_element(const struct mp_data_name *data, Dwarf_Die *type, uint64_t *start)
{
    *type = data->type;
    *start = data->typed_start;
    for (size_t i = 0; data->typed && i < data->path.count; i++) {
        struct mp_part part = data->path.parts[i];
        if (part.element && part.size == mp_type_size(&part.type) &&
            mp_type_is_record(&part.type)) {
            *type = part.type;
            *start = data->typed_start + part.offset;
        }
    }
    return data->typed && mp_type_is_record(type);
}

const char *mp_data_name_member(struct mp_resolver *resolver, const struct mp_data_name *data)
{
    if (!data->typed || !data->name)
        return data->object;
    MP_AUTOFREE char *text = mp_zalloc(strlen(data->name) + 1, 1);
    size_t length = 0;
    for (const char *from = data->name; *from; from++) {
        const size_t digits = *from == '[' ? strspn(from + 1, "0123456789") : 0;
        text[length++] = *from;
        if (digits && from[digits + 1] == ']') {
            text[length++] = '*';
            from += digits;
        }
    }
    return mp_intern_n(&resolver->machine.search.strings, text, length);
}

#include "profile/memory_map.h"

#include "base/file.h"
#include "symbols/dwarf/types.h"

#include <dwarf.h>
#include <inttypes.h>

struct indexed_area {
    uint64_t space, end;
    uint32_t area;
};

void mp_memory_map_init(struct mp_memory_map *memory, struct mp_sites *sites)
{
    *memory =
        (struct mp_memory_map){sites, MP_TABLE(struct mp_block, 1), MP_TABLE(struct mp_origin, 1),
                               MP_TABLE(struct indexed_area, 2)};
}

void mp_memory_map_deinit(struct mp_memory_map *memory)
{
    mp_table_deinit(&memory->blocks);
    mp_table_deinit(&memory->origins);
    mp_table_deinit(&memory->area_index);
    mp_vec_deinit(&memory->areas);
}

void mp_memory_map_rewind(struct mp_memory_map *memory)
{
    mp_table_deinit(&memory->area_index);
    memory->block_notes = 0;
}

static void add_block(struct mp_memory_map *memory, const struct mp_block_note *note)
{
    struct mp_space *space =
        mp_machine_thread(memory->sites->machine, (uint32_t)note->pid, (uint32_t)note->tid)->space;
    struct mp_origin origin = {0};
    for (; origin.depth < MP_BLOCK_DEPTH && note->returns[origin.depth]; origin.depth++) {
        origin.sites[origin.depth] =
            mp_site_find(memory->sites, space, note->returns[origin.depth] - 1);
        origin.hash = mp_hash(MP_KEY(origin.hash, origin.sites[origin.depth] + 1), 2);
    }
    struct mp_origin *known = mp_table_get(&memory->origins, &origin.hash);
    if (!known->depth)
        *known = origin;
    struct mp_block *block = mp_table_get(&memory->blocks, &note->id);
    *block =
        (struct mp_block){note->id, note->address, note->size,
                          (uint32_t)mp_table_index(&memory->origins, known), note->mapped != 0};
}

/*
 * A stack is indexed by the end of its map, which stays the same as the stack grows down. The first
 * thread's storage is indexed by 0, because its note may be older than its map, and that map may
 * merge with others.
 */
static void add_area(struct mp_memory_map *memory, struct mp_space *space, uint64_t address,
                     struct mp_area area)
{
    const struct mp_map *map =
        address ? mp_machine_map(memory->sites->machine, space, address) : NULL;
    if (area.stack && (!map || strcmp(map->path, "[heap]") == 0))
        return;
    mp_vec_push(&memory->areas, area);
    struct indexed_area *entry =
        mp_table_get(&memory->area_index, MP_KEY(space->id, area.stack ? map->end : 0));
    entry->area = (uint32_t)memory->areas.count;
}

void mp_memory_map_apply(struct mp_memory_map *memory, const struct mp_record *note)
{
    struct mp_cursor body = note->body;
    if (note->note == MP_NOTE_BLOCK && ++memory->block_notes > memory->known_block_notes) {
        memory->known_block_notes++;
        struct mp_block_note block;
        mp_note_take_words(&body, &block, sizeof(block));
        add_block(memory, &block);
    } else if (note->note == MP_NOTE_THREAD) {
        struct mp_thread_note thread;
        mp_note_take_words(&body, &thread, sizeof(thread));
        struct mp_space *space =
            mp_machine_thread(memory->sites->machine, (uint32_t)thread.pid, (uint32_t)thread.tid)
                ->space;
        /* Only the first thread's storage lies apart from its stack. */
        add_area(memory, space, thread.thread_pointer,
                 (struct mp_area){(uint32_t)thread.tid, thread.tid != thread.pid,
                                  thread.thread_pointer, space->program});
    }
}

uint32_t mp_area_at(const struct mp_memory_map *memory, const struct mp_space *space,
                    const struct mp_map *map)
{
    if (!map || !memory->areas.count)
        return 0;
    const struct indexed_area *entry =
        mp_table_find(&memory->area_index, MP_KEY(space->id, map->end));
    if (entry)
        return entry->area;
    entry = mp_table_find(&memory->area_index, MP_KEY(space->id, 0));
    uint64_t pointer = entry ? memory->areas.at[entry->area - 1].thread_pointer : 0;
    return pointer > map->start && pointer <= map->end ? entry->area : 0;
}

static bool is_library_frame(const struct mp_frame *frame)
{
    return mp_function_roles(frame->function) & MP_FUNCTION_ALLOCATOR ||
           (frame->file && mp_is_system_source(frame->file));
}

/* A function that takes only numbers, a size among them, and returns void * wraps an allocator. */
static bool is_wrapper(Dwarf_Die *function)
{
    Dwarf_Die result, plain, pointee, parameter;
    if (!mp_type_of(function, &result) || dwarf_peel_type(&result, &plain) != 0 ||
        dwarf_tag(&plain) != DW_TAG_pointer_type || mp_type_of(&plain, &pointee))
        return false;
    size_t sizes = 0;
    for (int more = dwarf_child(function, &parameter); more == 0;
         more = dwarf_siblingof(&parameter, &parameter)) {
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter || !mp_type_of(&parameter, &result))
            continue;
        if (dwarf_peel_type(&result, &plain) != 0 || dwarf_tag(&plain) != DW_TAG_base_type)
            return false;
        sizes += mp_type_size(&plain) == sizeof(size_t);
    }
    return sizes;
}

/* The functions around an address, innermost first, as mp_debug_frames() gives them. */
static size_t find_functions(struct mp_binary *binary, uint64_t address, Dwarf_Die *functions)
{
    struct mp_scopes scopes;
    size_t count = 0;
    mp_debug_scopes(binary, address, &scopes);
    for (size_t i = scopes.count; i-- > 0;)
        if (dwarf_tag(&scopes.at[i]) != DW_TAG_lexical_block)
            functions[count++] = scopes.at[i];
    return count;
}

static const char *call_text(struct mp_sites *sites, struct mp_site *site,
                             const struct mp_frame *frame)
{
    const char *line = mp_frame_text(sites, frame);
    if (frame->function)
        return mp_intern_format(&sites->machine->search.strings, "%s %s", frame->function,
                                line ? line : mp_site_dso(sites, site));
    return mp_intern_format(&sites->machine->search.strings, "%s+%#" PRIx64,
                            mp_site_dso(sites, site), site->offset + 1);
}

static void add_calls(struct mp_sites *sites, struct mp_origin *origin, struct mp_site *site,
                      mp_texts *all, size_t *first_user)
{
    struct mp_frames frames = {.count = 1};
    Dwarf_Die functions[MP_MAX_SCOPES], result;
    size_t known = 0;
    uint64_t address;
    if (mp_site_address(site, &address)) {
        mp_debug_frames(site->binary, address, &frames);
        known = find_functions(site->binary, address, functions);
    }
    for (size_t i = 0; i < frames.count; i++) {
        const struct mp_frame *frame = &frames.at[i];
        bool passes_on = mp_is_runtime_library(site->path) || is_library_frame(frame) ||
                         (i < known && is_wrapper(&functions[i]));
        if (*first_user == SIZE_MAX && !passes_on) {
            *first_user = all->count;
            origin->srcline = mp_frame_text(sites, frame);
        }
        const char *name =
            i < known && *first_user == SIZE_MAX ? dwarf_diename(&functions[i]) : NULL;
        if (name && !origin->typed &&
            (strcmp(name, "allocate") == 0 || mp_starts_with(name, "make_unique<")) &&
            mp_allocated_type(&functions[i], &result)) {
            origin->type = result;
            origin->typed = true;
        }
        mp_vec_push(all, call_text(sites, site, frame));
    }
}

struct mp_origin *mp_origin_describe(struct mp_memory_map *memory, const struct mp_block *block)
{
    struct mp_origin *origin = mp_table_at(&memory->origins, block->origin);
    if (origin->described)
        return origin;
    MP_AUTOVEC mp_texts all = {0};
    size_t first = SIZE_MAX;
    for (size_t i = 0;
         i < origin->depth && !(all.count && mp_starts_with(all.at[all.count - 1], "main ")); i++)
        add_calls(memory->sites, origin, mp_site_at(memory->sites, origin->sites[i]), &all, &first);
    first = first == SIZE_MAX ? 0 : first;
    origin->described = true;
    origin->call_count = all.count - first;
    origin->calls =
        mp_arena_alloc(&memory->sites->machine->arena, origin->call_count * sizeof(*origin->calls));
    for (size_t i = 0; i < origin->call_count; i++)
        origin->calls[i] = all.at[first + i];
    return origin;
}

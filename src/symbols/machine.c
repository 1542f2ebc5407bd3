#include "symbols/machine.h"

#include "base/file.h"
#include "symbols/dwarf/scopes.h"

#include <inttypes.h>
#include <sys/mman.h>

#define GUEST (UINT64_C(1) << 32)

struct process {
    uint64_t pid;
    struct mp_space *space;
};

struct cgroup {
    uint64_t id;
    const char *path;
};

struct known_id {
    uint64_t path;
    struct mp_build_id id;
};

void mp_machine_init(struct mp_machine *machine)
{
    *machine = (struct mp_machine){.threads = MP_TABLE(struct mp_thread, 1),
                                   .processes = MP_TABLE(struct process, 1),
                                   .binaries = MP_TABLE(struct mp_binary_entry, 2),
                                   .build_ids = MP_TABLE(struct known_id, 1),
                                   .cgroups = MP_TABLE(struct cgroup, 1),
                                   .granules = MP_TABLE(struct mp_granule, 4)};
}

void mp_machine_rewind(struct mp_machine *machine)
{
    mp_table_each (struct process, process, &machine->processes)
        mp_vec_deinit(&process->space->maps);
    mp_table_deinit(&machine->processes);
    mp_table_deinit(&machine->threads);
    mp_table_deinit(&machine->build_ids);
    mp_vec_deinit(&machine->kernel.maps);
    machine->kernel = (struct mp_space){0};
    machine->spaces = 0;
}

void mp_machine_deinit(struct mp_machine *machine)
{
    mp_machine_rewind(machine);
    mp_table_each (struct mp_binary_entry, entry, &machine->binaries) {
        mp_debug_destroy(entry->binary->debug);
        mp_binary_deinit(entry->binary);
    }
    mp_table_deinit(&machine->binaries);
    mp_table_deinit(&machine->granules);
    mp_table_deinit(&machine->cgroups);
    mp_strings_deinit(&machine->search.strings);
    mp_arena_deinit(&machine->arena);
}

/* Empties an address space and gives it a new id. */
static void reset_space(struct mp_machine *machine, struct mp_space *space)
{
    mp_vec_deinit(&space->maps);
    *space = (struct mp_space){.id = ++machine->spaces, .pid = space->pid};
}

/* The key is a pid, with GUEST added for the virtual machine that the process runs. */
static struct mp_space *space_of(struct mp_machine *machine, uint64_t pid)
{
    struct process *process = mp_table_get(&machine->processes, MP_KEY(pid));
    if (!process->space) {
        process->space = mp_arena_alloc(&machine->arena, sizeof(*process->space));
        process->space->pid = (uint32_t)pid;
        reset_space(machine, process->space);
    }
    return process->space;
}

struct mp_space *mp_machine_guest(struct mp_machine *machine, uint32_t pid)
{
    struct mp_space *space = space_of(machine, GUEST | pid);
    space->guest = true;
    return space;
}

static __attribute__((noinline)) struct mp_thread *find_or_add_thread(struct mp_machine *machine,
                                                                      uint32_t pid, uint32_t tid)
{
    struct mp_thread *thread = mp_table_get(&machine->threads, MP_KEY(tid));
    if (!thread->space || thread->space->pid != pid)
        thread->space = space_of(machine, pid);
    if (!thread->comm) {
        MP_AUTOFREE char *name = mp_format(":%d", (int)tid);
        thread->comm = mp_intern(&machine->search.strings, tid ? name : "swapper");
    }
    return thread;
}

struct mp_thread *mp_machine_thread(struct mp_machine *machine, uint32_t pid, uint32_t tid)
{
    uint32_t *index = &machine->recent_threads[tid % MP_COUNT(machine->recent_threads)];
    struct mp_thread *thread = *index < machine->threads.count
                                   ? (struct mp_thread *)machine->threads.entries + *index
                                   : NULL;
    if (thread && thread->tid == tid && thread->space->pid == pid)
        return thread;
    thread = find_or_add_thread(machine, pid, tid);
    *index = (uint32_t)mp_table_index(&machine->threads, thread);
    return thread;
}

/* The kernel's map is called "[kernel.kallsyms]_text", and its build-id "[kernel.kallsyms]". */
static const char *intern_path(struct mp_machine *machine, const char *path)
{
    return mp_intern(&machine->search.strings,
                     mp_is_kernel_path(path) ? "[kernel.kallsyms]" : path);
}

void mp_machine_set_build_id(struct mp_machine *machine, const char *path,
                             const struct mp_build_id *id)
{
    struct known_id *known =
        mp_table_get(&machine->build_ids, MP_KEY((uintptr_t)intern_path(machine, path)));
    known->id = *id;
}

static struct mp_binary *binary_of(struct mp_machine *machine, const struct mp_mapping *mapping,
                                   const char *path)
{
    const struct known_id *known = mp_table_find(&machine->build_ids, MP_KEY((uintptr_t)path));
    struct mp_build_id id = mapping->build_id.size || !known ? mapping->build_id : known->id;
    uint64_t version[3] = {mapping->inode, mapping->generation,
                           (uint64_t)mapping->major << 32 | mapping->minor};
    if (id.size) {
        memset(version, 0, sizeof(version));
        memcpy(version, id.bytes, id.size);
    }
    struct mp_binary_entry *entry =
        mp_table_get(&machine->binaries, MP_KEY((uintptr_t)path, mp_hash(version, 3)));
    if (entry->binary)
        return entry->binary;
    struct mp_binary *binary = entry->binary = mp_arena_alloc(&machine->arena, sizeof(*binary));
    *binary = (struct mp_binary){.path = path, .id = id, .search = &machine->search};
    if (machine->live)
        binary->live_path = mp_arena_format(&machine->arena, "/proc/%u/root%s", mapping->pid, path);
    return binary;
}

const char *mp_machine_cgroup(const struct mp_machine *machine, uint64_t id)
{
    const struct cgroup *cgroup = mp_table_find(&machine->cgroups, &id);
    return cgroup ? cgroup->path : NULL;
}

struct mp_binary *mp_machine_jit(struct mp_machine *machine, uint32_t pid)
{
    MP_AUTOFREE char *path = mp_format("/tmp/perf-%u.map", pid);
    return binary_of(machine, &(struct mp_mapping){.pid = pid}, intern_path(machine, path));
}

static bool has_file(const char *path)
{
    return (path[0] == '/' && path[1] != '/' && !mp_starts_with(path, "/dev/zero") &&
            !mp_starts_with(path, "/anon_hugepage") && !mp_starts_with(path, "/SYSV") &&
            !mp_starts_with(path, "/memfd:")) ||
           strcmp(path, "[vdso]") == 0 || mp_is_kernel_path(path);
}

static struct mp_map_slot slice_map(struct mp_machine *machine, const struct mp_map *whole,
                                    uint64_t start, uint64_t end)
{
    struct mp_map *map = mp_arena_alloc(&machine->arena, sizeof(*map));
    *map = (struct mp_map){start,
                           end,
                           whole->offset + (start - whole->start),
                           whole->path,
                           whole->binary,
                           whole->backing,
                           .prot = whole->prot};
    return (struct mp_map_slot){start, map};
}

/* Adds a copy of `map`, and trims or removes the maps that it overlaps. */
static void insert_map(struct mp_machine *machine, struct mp_space *space, const struct mp_map *map)
{
    size_t first = mp_vec_rank(&space->maps, start, map->start);
    size_t end = mp_vec_rank(&space->maps, start, map->end - 1);
    if (first && space->maps.at[first - 1].map->end > map->start)
        first--;
    struct mp_map_slot pieces[3];
    size_t count = 0;
    const struct mp_map *low = first < end ? space->maps.at[first].map : NULL;
    const struct mp_map *high = first < end ? space->maps.at[end - 1].map : NULL;
    if (low && low->start == map->start && low->end == map->end && low->path == map->path &&
        machine->live && low->offset == map->offset && low->backing == map->backing &&
        low->binary == map->binary)
        return; /* allocators map one range again and again */
    if (low && low->start < map->start)
        pieces[count++] = slice_map(machine, low, low->start, map->start);
    pieces[count++] = slice_map(machine, map, map->start, map->end);
    if (high && high->end > map->end)
        pieces[count++] = slice_map(machine, high, map->end, high->end);

    size_t tail = space->maps.count - end;
    mp_vec_extend(&space->maps, count);
    memmove(space->maps.at + first + count, space->maps.at + end, tail * sizeof(pieces[0]));
    memcpy(space->maps.at + first, pieces, count * sizeof(pieces[0]));
    space->maps.count = first + count + tail;
    space->recent[0] = space->recent[1] = NULL;
}

static void apply_mapping(struct mp_machine *machine, const struct mp_mapping *mapping,
                          unsigned mode)
{
    struct mp_map map = {.start = mapping->start,
                         .end = mapping->start + mapping->size,
                         .offset = mapping->offset,
                         .path = intern_path(machine, mapping->path),
                         .prot = mapping->prot};
    bool kernel = mode == PERF_RECORD_MISC_KERNEL;
    if (map.end < map.start)
        map.end = UINT64_MAX;
    /* Old versions of perf map the kernel from address 0, and give its true start as the offset. */
    if (kernel && mp_is_kernel_path(map.path) && map.offset > map.start && map.offset < map.end)
        map.start = map.offset;
    if (map.start == map.end || mp_is_guest_mode(mode))
        return;
    if (map.prot & PROT_EXEC && has_file(map.path))
        map.binary = binary_of(machine, mapping, map.path);
    if (map.binary && mp_is_kernel_path(map.path))
        map.binary->kernel_text = map.offset = map.start;
    struct mp_space *space = kernel ? &machine->kernel : space_of(machine, mapping->pid);
    if (!space->program)
        space->program = map.binary;
    /*
     * A shared object is identified by device and inode, because a file's name changes when it is
     * deleted. The name is used only where there is no inode, as for some System V segments.
     */
    uint64_t name = mapping->inode ? 0 : (uintptr_t)map.path;
    if (mapping->flags & MAP_SHARED && map.path[0] == '/' && map.path[1] != '/')
        map.backing = mp_hash(MP_KEY((uint64_t)mapping->major << 32 | mapping->minor,
                                     mapping->inode, name, mp_starts_with(map.path, "/SYSV")),
                              4) |
                      UINT64_C(1) << 63;
    insert_map(machine, space, &map);
}

static void apply_fork(struct mp_machine *machine, const struct mp_task *task, bool existing)
{
    const struct mp_thread parent = *mp_machine_thread(machine, task->parent_pid, task->parent_tid);
    struct mp_thread *child = mp_machine_thread(machine, task->pid, task->tid);
    if (parent.comm[0] != ':')
        child->comm = parent.comm;
    if (task->pid == task->parent_pid || task->pid != task->tid || existing)
        return;
    reset_space(machine, child->space);
    child->space->program = parent.space->program;
    mp_vec_each (slot, &parent.space->maps)
        mp_vec_push(&child->space->maps, *slot);
}

void mp_machine_apply(struct mp_machine *machine, const struct mp_record *record)
{
    const struct mp_task *task = &record->task;
    switch (record->kind) {
    case MP_RECORD_MMAP:
        apply_mapping(machine, &record->mapping, record->misc & PERF_RECORD_MISC_CPUMODE_MASK);
        break;
    case MP_RECORD_BUILD_ID:
        mp_machine_set_build_id(machine, record->mapping.path, &record->mapping.build_id);
        break;
    case MP_RECORD_CGROUP:
        ((struct cgroup *)mp_table_get(&machine->cgroups, &record->mapping.inode))->path =
            mp_intern(&machine->search.strings, record->mapping.path);
        break;
    case MP_RECORD_NAMESPACES:
        mp_machine_thread(machine, record->mapping.pid, record->mapping.tid)->cgroup_namespace =
            (uint64_t)record->mapping.major << 48 | record->mapping.inode << 16 >> 16;
        break;
    case MP_RECORD_EXEC:
        reset_space(machine, space_of(machine, task->pid));
        __attribute__((fallthrough));
    case MP_RECORD_COMM:
        mp_machine_thread(machine, task->pid, task->tid)->comm =
            mp_intern(&machine->search.strings, task->name);
        break;
    case MP_RECORD_FORK:
        apply_fork(machine, task, record->misc & PERF_RECORD_MISC_FORK_EXEC);
        break;
    default: break;
    }
}

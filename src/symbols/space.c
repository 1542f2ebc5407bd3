#include "symbols/space.h"

/* A map of a live machine. It is freed once no space has it. */
struct counted_map {
    struct mp_map map;
    size_t users;
    char path[];
};

static struct counted_map *counted(struct mp_map *map)
{
    return (struct counted_map *)map;
}

static void release(struct mp_map *map)
{
    if (!--counted(map)->users)
        free(map);
}

/* Gives a map that has only its path. */
static struct mp_map *allocate(struct mp_machine *machine, const char *path)
{
    if (!machine->live) {
        struct mp_map *map = mp_arena_alloc(&machine->arena, sizeof(*map));
        map->path = path;
        return map;
    }
    const size_t size = strlen(path) + 1;
    struct counted_map *copy = mp_resize(NULL, 1, sizeof(*copy) + size);
    copy->map.path = memcpy(copy->path, path, size);
    copy->users = 1;
    return &copy->map;
}

static struct mp_map_slot slice_map(struct mp_machine *machine, const struct mp_map *whole,
                                    uint64_t start, uint64_t end)
{
    struct mp_map *map = allocate(machine, whole->path);
    *map = (struct mp_map){start,
                           end,
                           whole->offset + (start - whole->start),
                           map->path,
                           whole->binary,
                           whole->backing,
                           .prot = whole->prot};
    return (struct mp_map_slot){start, map};
}

void mp_space_insert(struct mp_machine *machine, struct mp_space *space, const struct mp_map *map)
{
    size_t first = mp_vec_rank(&space->maps, start, map->start);
    size_t end = mp_vec_rank(&space->maps, start, map->end - 1);
    if (first && space->maps.at[first - 1].map->end > map->start)
        first--;
    struct mp_map_slot pieces[3];
    size_t count = 0;
    const struct mp_map *low = first < end ? space->maps.at[first].map : NULL;
    const struct mp_map *high = first < end ? space->maps.at[end - 1].map : NULL;
    if (low && low->start == map->start && low->end == map->end && machine->live &&
        low->offset == map->offset && low->backing == map->backing && low->binary == map->binary &&
        !low->missing && strcmp(low->path, map->path) == 0)
        return; /* allocators map one range again and again */
    if (low && low->start < map->start)
        pieces[count++] = slice_map(machine, low, low->start, map->start);
    pieces[count++] = slice_map(machine, map, map->start, map->end);
    if (high && high->end > map->end)
        pieces[count++] = slice_map(machine, high, map->end, high->end);
    for (size_t i = first; machine->live && i < end; i++)
        release(space->maps.at[i].map);

    size_t tail = space->maps.count - end;
    mp_vec_extend(&space->maps, count);
    memmove(space->maps.at + first + count, space->maps.at + end, tail * sizeof(pieces[0]));
    memcpy(space->maps.at + first, pieces, count * sizeof(pieces[0]));
    space->maps.count = first + count + tail;
    space->recent[0] = space->recent[1] = NULL;
}

void mp_space_inherit(const struct mp_machine *machine, struct mp_space *space,
                      const struct mp_space *parent)
{
    const size_t count = parent->maps.count;
    space->program = parent->program;
    if (count)
        memcpy(mp_vec_extend(&space->maps, count), parent->maps.at,
               count * sizeof(*parent->maps.at));
    for (size_t i = 0; machine->live && i < count; i++)
        counted(parent->maps.at[i].map)->users++;
}

void mp_space_clear(const struct mp_machine *machine, struct mp_space *space)
{
    for (size_t i = 0; machine->live && i < space->maps.count; i++)
        release(space->maps.at[i].map);
    mp_vec_deinit(&space->maps);
    space->recent[0] = space->recent[1] = NULL;
}

void mp_space_prune(struct mp_space *space, const struct mp_range *mapped, size_t count)
{
    size_t kept = 0, next = 0;
    mp_vec_each (slot, &space->maps) {
        struct mp_map *map = slot->map;
        while (next < count && mapped[next].end <= map->start)
            next++;
        const bool missing = next == count || mapped[next].start >= map->end;
        if (missing && map->missing) {
            release(map);
        } else {
            map->missing = missing;
            space->maps.at[kept++] = *slot;
        }
    }
    space->maps.count = kept;
    space->recent[0] = space->recent[1] = NULL;
}

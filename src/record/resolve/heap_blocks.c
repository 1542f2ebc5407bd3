#include "record/resolve/heap_blocks.h"

#include "base/clock.h"
#include "perfdata/notes.h"
#include "record/resolve/binaries.h"
#include "record/resolve/process_memory.h"

/* The hook's clock is the kernel's coarse one, which lags by up to a tick. */
enum { CLOCK_LAG_MS = 10, MAX_NOTED = 1 << 18 };

_Static_assert((int)MP_HOOK_DEPTH <= (int)MP_BLOCK_DEPTH, "a note holds a whole stack");

struct ledger {
    uint64_t space;
    uint64_t address, round;
};

struct region {
    uint64_t space, key;
    uint64_t address, round;
};

/* A block that has a note in the file. */
struct noted {
    uint64_t space, address, size, site;
    uint32_t id;
};

/* The state of one lookup. */
struct search {
    struct mp_heap_blocks *blocks;
    struct mp_space *space;
    uint32_t tid;
    uint64_t ledger, address;
    struct mp_ledger_block found; /* the smallest live block around the address */
    bool any_freed;
    uint32_t freed_since; /* of the newest freed block around it */
};

void mp_heap_blocks_init(struct mp_heap_blocks *blocks, struct mp_machine *machine,
                         uint64_t clock_offset, bool backdate_notes)
{
    *blocks = (struct mp_heap_blocks){.machine = machine,
                                      .clock_offset = clock_offset,
                                      .backdate_notes = backdate_notes,
                                      .round = 1,
                                      .ledgers = MP_TABLE(struct ledger, 1),
                                      .regions = MP_TABLE(struct region, 2),
                                      .noted = MP_TABLE(struct noted, 4)};
}

void mp_heap_blocks_deinit(struct mp_heap_blocks *blocks)
{
    mp_table_deinit(&blocks->ledgers);
    mp_table_deinit(&blocks->regions);
    mp_table_deinit(&blocks->noted);
    mp_vec_deinit(&blocks->large);
}

void mp_heap_blocks_next_round(struct mp_heap_blocks *blocks)
{
    blocks->round++;
}

/* The address of the ledger in a process, or 0 if the hook is not loaded there, or not yet. */
static uint64_t find_ledger(struct mp_heap_blocks *blocks, struct mp_space *space)
{
    struct ledger *ledger = mp_table_get(&blocks->ledgers, &space->id);
    for (size_t i = 0; !ledger->address && ledger->round != blocks->round && i < space->maps.count;
         i++) {
        struct mp_map *map = space->maps.at[i].map;
        struct mp_image image =
            mp_is_hook(map->binary) ? mp_space_image(space, map, map->start) : (struct mp_image){0};
        if (!image.binary)
            continue;
        mp_binary_read_symbols(image.binary);
        mp_vec_each (symbol, &image.binary->objects)
            if (strcmp(symbol->raw_name, MP_LEDGER_SYMBOL) == 0 &&
                symbol->size == sizeof(struct mp_ledger))
                ledger->address = image.bias + symbol->start;
    }
    ledger->round = blocks->round;
    return ledger->address;
}

static bool read_ledger(const struct search *search, size_t offset, void *to, size_t size)
{
    return mp_read_space(search->space, search->tid, search->ledger + offset, to, size);
}

/* Where the ledger's tables for the region around an address lie in the process, or 0. */
static uint64_t find_region(const struct search *search, uint64_t address)
{
    uint64_t key = (address >> MP_REGION_SHIFT) + 1, round = search->blocks->round;
    struct region *region = mp_table_get(&search->blocks->regions, MP_KEY(search->space->id, key));
    struct mp_ledger_link links[MP_REGION_PROBES];
    if (!region->address && region->round != round &&
        read_ledger(search, mp_ledger_home(key) * sizeof(*links), links, sizeof(links)))
        for (size_t i = 0; i < MP_REGION_PROBES; i++)
            region->address = links[i].key == key ? (uintptr_t)links[i].region : region->address;
    region->round = round;
    return region->address;
}

static void consider(struct search *search, struct mp_ledger_block block)
{
    if (search->address - block.address >= block.size)
        return;
    if (block.live == 1 && (!search->found.size || block.size < search->found.size))
        search->found = block;
    if (!block.live && (!search->any_freed || (int32_t)(block.since - search->freed_since) > 0)) {
        search->any_freed = true;
        search->freed_since = block.since;
    }
}

/* The tables of a region. SMALL_ODD has the small blocks that start 8 bytes into a slot. */
enum slots { SMALL, SMALL_ODD, MEDIUM };

/* Considers every slot of one table in which a block around the address could start. */
static void scan_slots(struct search *search, enum slots kind)
{
    static const size_t tables[] = {[SMALL] = offsetof(struct mp_ledger_region, small[0]),
                                    [SMALL_ODD] = offsetof(struct mp_ledger_region, small[1]),
                                    [MEDIUM] = offsetof(struct mp_ledger_region, medium)};
    const bool small = kind != MEDIUM;
    const unsigned shift = small ? MP_SMALL_SHIFT : MP_MEDIUM_SHIFT;
    const uint64_t reach = small ? MP_SMALL_LIMIT : MP_MEDIUM_LIMIT,
                   per_region = UINT64_C(1) << (MP_REGION_SHIFT - shift);
    const size_t size = small ? sizeof(uint64_t) : sizeof(struct mp_ledger_block);
    union {
        uint64_t words[(MP_SMALL_LIMIT >> MP_SMALL_SHIFT) + 1];
        struct mp_ledger_block blocks[(MP_MEDIUM_LIMIT >> MP_MEDIUM_SHIFT) + 1];
    } slots;
    uint64_t end = (search->address >> shift) + 1;
    for (uint64_t first = (search->address - MP_MIN(reach, search->address)) >> shift, count;
         first < end; first += count) {
        count = MP_MIN(end - first, per_region - first % per_region);
        uint64_t region = find_region(search, first << shift), table = region + tables[kind];
        if (!region || !mp_read_space(search->space, search->tid, table + first % per_region * size,
                                      &slots, count * size))
            continue;
        for (size_t i = 0; i < count; i++) {
            uint64_t word = small ? slots.words[i] : 0;
            consider(search, !small
                                 ? slots.blocks[i]
                                 : (struct mp_ledger_block){
                                       (first + i) << shift | (kind == SMALL_ODD ? 8 : 0),
                                       word >> MP_SMALL_SIZE_SHIFT & 0x7ff, (uint32_t)(word >> 32),
                                       (uint16_t)((uint32_t)word >> MP_SMALL_SITE_SHIFT),
                                       word & MP_SMALL_LIVE});
        }
    }
}

/* Considers the large blocks. Their table is copied again only when the hook has changed it. */
static void scan_large(struct search *search)
{
    struct mp_heap_blocks *blocks = search->blocks;
    uint64_t changes = blocks->large_changes;
    bool same_space = blocks->large_space == search->space->id;
    if ((!same_space || blocks->large_round != blocks->round) &&
        !read_ledger(search, offsetof(struct mp_ledger, large_changes), &changes, sizeof(changes)))
        changes = 0;
    if (!same_space || changes != blocks->large_changes) {
        blocks->large.count = 0;
        struct mp_ledger_block *all = mp_vec_extend(&blocks->large, MP_LARGE_BLOCKS);
        bool read = changes && read_ledger(search, offsetof(struct mp_ledger, large), all,
                                           MP_LARGE_BLOCKS * sizeof(*all));
        blocks->large.count = 0;
        for (size_t i = 0; read && i < MP_LARGE_BLOCKS; i++)
            if (all[i].live == 1 || (!all[i].live && all[i].size && !all[i].mapped))
                all[blocks->large.count++] = all[i];
    }
    blocks->large_space = search->space->id;
    blocks->large_round = blocks->round;
    blocks->large_changes = changes;
    mp_vec_each (block, &blocks->large)
        consider(search, *block);
}

/* Gives the number of the block that was found, or 0, and writes its note if it is new. */
static uint32_t note_block(const struct search *search, uint64_t time, mp_bytes *out)
{
    struct mp_heap_blocks *blocks = search->blocks;
    const struct mp_ledger_block *block = &search->found;
    if (blocks->noted.count > MAX_NOTED)
        mp_table_deinit(&blocks->noted);
    /* A block that comes back with the same size and site needs no new note. */
    struct noted *noted = mp_table_get(
        &blocks->noted, MP_KEY(search->space->id, block->address, block->size, block->site));
    struct mp_ledger_site site;
    if (noted->id || block->site >= MP_HOOK_SITES ||
        !read_ledger(search, offsetof(struct mp_ledger, sites) + block->site * sizeof(site), &site,
                     sizeof(site)))
        return noted->id;
    /* A mapping that an allocator made for itself is not the program's allocation. */
    const struct mp_map *caller = mp_machine_map(blocks->machine, search->space, site.returns[0]);
    if (block->mapped && caller && mp_is_runtime_library(caller->path))
        return 0;
    struct mp_block_note note = {++blocks->last_id, search->space->pid, search->tid,
                                 block->address,    block->size,        block->mapped};
    for (size_t i = 0; i < MP_MIN(site.depth, MP_COUNT(site.returns)); i++) {
        note.returns[i] = site.returns[i];
        mp_mark_used(blocks->machine, search->space, site.returns[i]);
    }
    mp_note_write(out, MP_NOTE_BLOCK, time, &note, sizeof(note));
    return noted->id = blocks->last_id;
}

/*
 * The time from which the block that was found has certainly held the address, or UINT64_MAX. The
 * ledger is read after the sample, so a live block is the right one only if it is older than the
 * sample, and no other block had the address for a while in between.
 */
static uint64_t valid_from(const struct search *search, uint64_t time)
{
    const struct mp_ledger_block *block = &search->found;
    bool reused = search->any_freed && (int32_t)(search->freed_since - block->since) > 0;
    if (!block->size || (reused && !block->mapped))
        return UINT64_MAX;
    int64_t age = (int32_t)((uint32_t)(time / MP_MS) - block->since);
    return (uint64_t)MP_MAX((int64_t)(time / MP_MS) - age + CLOCK_LAG_MS, 0) * MP_MS;
}

uint32_t mp_heap_blocks_find(struct mp_heap_blocks *blocks, uint32_t pid, uint32_t tid,
                             uint64_t address, uint64_t time, mp_bytes *out)
{
    struct mp_machine *machine = blocks->machine;
    time -= blocks->clock_offset;
    struct mp_space *space = mp_machine_thread(machine, pid, tid)->space;
    struct search search = {blocks, space, tid, find_ledger(blocks, space), address};
    struct mp_map *map = search.ledger ? mp_machine_map(machine, space, address) : NULL;
    if (!search.ledger || address >> 63 || mp_space_image(space, map, address).binary)
        return 0;
    __auto_type recent = &blocks->recent[address / 8 % MP_COUNT(blocks->recent)];
    if (recent->space == space->id && recent->address == address &&
        recent->round == blocks->round && (recent->id || time < recent->valid_from))
        return time >= recent->valid_from ? recent->id : 0;
    scan_large(&search);
    /* Even with a small block found, a medium one may have had the address in between. */
    if (!search.found.size || search.found.mapped) {
        scan_slots(&search, SMALL);
        scan_slots(&search, MEDIUM);
    }
    if (!search.found.size || search.found.mapped)
        scan_slots(&search, SMALL_ODD);
    /* The hook misses a partial munmap(), so a later mapping may have replaced this one's tail. */
    if (search.found.mapped && map && map->start > search.found.address && map->prot &&
        map->path[1] != '/')
        search.found.size = 0;
    uint64_t from = valid_from(&search, time);
    *recent = (__typeof__(*recent)){
        space->id, address, blocks->round, from,
        time >= from
            ? note_block(&search, (blocks->backdate_notes ? from : time) + blocks->clock_offset,
                         out)
            : 0};
    return recent->id;
}

#include "record/heap/small_blocks.h"

#include "heaphook/ledger.h"

enum { GRAIN = 8, GRAINS = MP_TILE / GRAIN, BATCH_BITS = 15, FIRST_ROOM = 30 };

/*
 * An entry is a word. A block that lies in two tiles has one in each, so its offset counts from the
 * start of the tile before. It keeps only the low bits of its batch's number.
 */
enum {
    SIZE_AT = MP_TILE_SHIFT + 1,
    SITE_AT = SIZE_AT + MP_TILE_SHIFT,
    DEATH_AT = SITE_AT + MP_SITE_BITS,
    THREAD_AT = DEATH_AT + 1,
    BATCH_AT = 64 - BATCH_BITS,
};

_Static_assert(1 << (BATCH_AT - THREAD_AT) == MP_BATCH_THREADS, "the fields fill the word");

/* A forked process shares its parent's lists, until either adds to one. */
struct list {
    uint64_t users;
    uint64_t entries[];
};

struct tile {
    uint64_t number;
    struct list *list;
    uint32_t count, room; /* `room` is 0 while the list may be shared */
    uint32_t last_source; /* the thread and batch of the last event, as an entry has them */
    uint32_t last_batch;  /* whole */
    uint32_t mixed_in;    /* the last batch in which it was listed as mixed */
    uint32_t claimed_in;  /* the last batch in which it was compared with large blocks */
};

static uint32_t field(uint64_t entry, unsigned from, unsigned to)
{
    return (uint32_t)(entry >> from & ((UINT64_C(1) << (to - from)) - 1));
}

static uint32_t start_of(uint64_t entry)
{
    return field(entry, 0, SIZE_AT);
}

static uint32_t size_of(uint64_t entry)
{
    return field(entry, SIZE_AT, SITE_AT);
}

static bool is_death(uint64_t entry)
{
    return entry >> DEATH_AT & 1;
}

/* How many batches came after the entry's. A very old one may seem new, so ask its tile first. */
static uint32_t age_of(uint64_t entry, uint32_t newest)
{
    return (newest - (uint32_t)(entry >> BATCH_AT)) % (1U << BATCH_BITS);
}

static bool overlap(uint64_t one, uint64_t other)
{
    return start_of(one) < start_of(other) + size_of(other) &&
           start_of(other) < start_of(one) + size_of(one);
}

struct grains {
    uint32_t first, last;
};

/* The part of an entry's range that lies in its tile. */
static struct grains grains_of(uint64_t entry)
{
    const uint32_t start = start_of(entry), end = start + size_of(entry);
    return (struct grains){(MP_MAX(start, MP_TILE) - MP_TILE) / GRAIN,
                           (MP_MIN(end, 2 * MP_TILE) - MP_TILE - 1) / GRAIN};
}

/* Sets the bits of an entry's grains, and tells whether any was set already. */
static bool cover(uint64_t *covered, uint64_t entry)
{
    const struct grains grains = grains_of(entry);
    uint64_t before = 0, bits = UINT64_MAX << grains.first % 64;
    size_t word = grains.first / 64;
    for (; word < grains.last / 64; word++, bits = UINT64_MAX) {
        before |= covered[word] & bits;
        covered[word] |= bits;
    }
    bits &= UINT64_MAX >> (63 - grains.last % 64);
    before |= covered[word] & bits;
    covered[word] |= bits;
    return before;
}

static void release(struct list *list)
{
    if (list && !--list->users)
        free(list);
}

/* Of the settled entries, only the births that no later one overlaps are kept. */
static void drop_dead(struct tile *tile, const struct mp_event_source *source)
{
    uint64_t covered[GRAINS / 64] = {0}, *entries = tile->list->entries;
    size_t from = tile->count;
    while (from && age_of(entries[from - 1], source->batch) < source->batch - source->settled)
        from--;
    size_t to = from;
    while (from--) {
        const uint64_t entry = entries[from];
        entries[to - 1] = entry;
        const bool overlapped = cover(covered, entry);
        to -= !overlapped && !is_death(entry);
    }
    tile->count -= (uint32_t)to;
    memmove(entries, entries + to, tile->count * sizeof(*entries));
}

static __attribute__((noinline)) void make_room(struct tile *tile,
                                                const struct mp_event_source *source)
{
    if (!tile->list || tile->list->users > 1) {
        struct list *own = mp_resize(NULL, 1 + tile->count, sizeof(uint64_t));
        own->users = 1;
        if (tile->list)
            memcpy(own->entries, tile->list->entries, tile->count * sizeof(uint64_t));
        release(tile->list);
        tile->list = own;
    }
    drop_dead(tile, source);
    /* While a tile is being filled for the first time, its list grows in few steps. */
    tile->room = FIRST_ROOM + (tile->count < 2 * FIRST_ROOM ? 6 : 2) * tile->count;
    tile->list = mp_resize(tile->list, 1 + tile->room, sizeof(uint64_t));
}

static inline void append(struct tile *tile, const struct mp_event_source *source, uint64_t entry)
{
    if (tile->count >= tile->room)
        make_room(tile, source);
    tile->list->entries[tile->count++] = entry;
}

static uint64_t entry_for(const struct tile *tile, const struct mp_event_source *source,
                          uint64_t address, uint64_t size)
{
    return (uint64_t)source->batch << BATCH_AT | (uint64_t)source->thread << THREAD_AT |
           size << SIZE_AT | (address - (tile->number - 1) * MP_TILE);
}

void mp_small_blocks_init(struct mp_small_blocks *blocks)
{
    *blocks = (struct mp_small_blocks){MP_TABLE(struct tile, 1)};
}

void mp_small_blocks_deinit(struct mp_small_blocks *blocks)
{
    mp_table_each (struct tile, tile, &blocks->tiles)
        release(tile->list);
    mp_table_deinit(&blocks->tiles);
    mp_vec_deinit(&blocks->mixed_tiles);
    free(blocks->recent);
}

void mp_small_blocks_init_copy(struct mp_small_blocks *blocks,
                               const struct mp_small_blocks *original, uint32_t last,
                               uint32_t later)
{
    mp_small_blocks_init(blocks);
    mp_table_each (struct tile, tile, &original->tiles) {
        struct tile *copy = mp_table_insert(&blocks->tiles, &tile->number);
        tile->room = 0;
        tile->list->users++;
        *copy = (struct tile){tile->number, tile->list, tile->count,
                              .last_batch = MP_MIN(tile->last_batch, last)};
        while (tile->last_batch > last && copy->count &&
               age_of(copy->list->entries[copy->count - 1], last + later) < later)
            copy->count--;
    }
}

static __attribute__((noinline)) struct tile *find_or_add_tile(struct mp_small_blocks *blocks,
                                                               uint64_t number)
{
    struct tile *tile = mp_table_get(&blocks->tiles, &number);
    blocks->recent[mp_tile_mark(number)] = (uint32_t)mp_table_index(&blocks->tiles, tile);
    return tile;
}

static __attribute__((noinline)) void change_source(struct mp_small_blocks *blocks,
                                                    struct tile *tile,
                                                    const struct mp_event_source *source,
                                                    uint32_t by)
{
    if (by != tile->last_source && (by ^ tile->last_source) < MP_BATCH_THREADS &&
        tile->mixed_in != source->batch) {
        tile->mixed_in = source->batch;
        mp_vec_push(&blocks->mixed_tiles, tile->number);
    }
    tile->last_source = by;
    tile->last_batch = source->batch;
}

/* `fields` is the entry but for its offset, to which it adds the block's address. */
static inline __attribute__((always_inline)) void add_birth(struct mp_small_blocks *blocks,
                                                            const struct mp_event_source *source,
                                                            uint64_t number, uint64_t fields)
{
    const uint32_t index = blocks->recent[mp_tile_mark(number)];
    struct tile *tiles = (struct tile *)blocks->tiles.entries;
    struct tile *tile = index < blocks->tiles.count && tiles[index].number == number
                            ? &tiles[index]
                            : find_or_add_tile(blocks, number);
    const uint64_t entry = fields - (number - 1) * MP_TILE;
    if (tile->last_source != entry >> THREAD_AT)
        change_source(blocks, tile, source, (uint32_t)(entry >> THREAD_AT));
    append(tile, source, entry);
}

void mp_small_blocks_add(struct mp_small_blocks *blocks, const struct mp_event_source *source,
                         const struct mp_small_block *births, size_t count)
{
    const uint64_t by = (uint64_t)source->batch << BATCH_AT | (uint64_t)source->thread << THREAD_AT;
    if (!blocks->recent)
        blocks->recent = mp_zalloc(MP_TILE_MARKS, sizeof(*blocks->recent));
    for (const struct mp_small_block *birth = births; birth < births + count; birth++) {
        const uint64_t size = birth->size + !birth->size;
        const uint64_t fields =
            (by | (uint64_t)birth->site << SITE_AT | size << SIZE_AT) + birth->address;
        const uint64_t first = birth->address / MP_TILE,
                       last = (birth->address + size - 1) / MP_TILE;
        add_birth(blocks, source, first, fields);
        if (__builtin_expect(last != first, 0))
            add_birth(blocks, source, last, fields);
    }
}

/* Covers a tile's part of a range, with deaths or with blocks that have no site. */
static void overwrite(struct tile *tile, const struct mp_event_source *source, uint64_t from,
                      uint64_t to, bool death)
{
    tile->last_batch = source->batch;
    from = MP_MAX(from, tile->number * MP_TILE);
    to = MP_MIN(to, (tile->number + 1) * MP_TILE);
    for (uint64_t size; from < to; from += size) {
        size = MP_MIN(to - from, MP_TILE / 2);
        append(tile, source, entry_for(tile, source, from, size) | (uint64_t)death << DEATH_AT);
    }
}

/* Steps through the tiles that exist in a range, in no order. `step` starts at 0. */
static struct tile *next_tile(const struct mp_small_blocks *blocks, uint64_t from, uint64_t to,
                              uint64_t *step)
{
    const uint64_t first = from / MP_TILE, count = (to - 1) / MP_TILE - first + 1;
    while (*step < MP_MIN(count, blocks->tiles.count)) {
        struct tile *tile = count < blocks->tiles.count
                                ? mp_table_find_word(&blocks->tiles, first + *step)
                                : mp_table_at(&blocks->tiles, *step);
        ++*step;
        if (tile && tile->number - first < count)
            return tile;
    }
    return NULL;
}

void mp_small_blocks_end(struct mp_small_blocks *blocks, const struct mp_event_source *source,
                         uint64_t address, uint64_t size)
{
    const uint64_t end = address + size + !size;
    uint64_t step = 0;
    for (struct tile *tile; (tile = next_tile(blocks, address, end, &step));) {
        change_source(blocks, tile, source,
                      (uint32_t)(entry_for(tile, source, tile->number * MP_TILE, 0) >> THREAD_AT));
        overwrite(tile, source, address, end, true);
    }
}

static void drop_site(uint64_t *entry)
{
    *entry &= ~((uint64_t)(MP_SITES - 1) << SITE_AT);
}

static struct mp_heap_block block_of(const struct tile *tile, uint64_t entry)
{
    return (struct mp_heap_block){(tile->number - 1) * MP_TILE + start_of(entry), size_of(entry),
                                  (uint16_t)field(entry, SITE_AT, DEATH_AT)};
}

/* The first of a tile's entries that belongs to a batch, which is the newest. */
static uint64_t *batch_start(const struct tile *tile, uint32_t batch)
{
    uint64_t *start = tile->list->entries + tile->count;
    while (tile->last_batch == batch && start > tile->list->entries && !age_of(start[-1], batch))
        start--;
    return start;
}

static struct mp_claim claim_of(const struct tile *tile, uint64_t entry)
{
    const struct mp_heap_block block = block_of(tile, entry);
    return (struct mp_claim){block.address, block.address + block.size,
                             (uint8_t)field(entry, THREAD_AT, BATCH_AT)};
}

bool mp_small_blocks_any_birth(const struct mp_small_blocks *blocks, uint32_t batch, uint64_t from,
                               uint64_t to)
{
    uint64_t step = 0;
    for (struct tile *tile; (tile = next_tile(blocks, from, to, &step));) {
        const uint64_t *end = tile->list->entries + tile->count;
        for (const uint64_t *entry = batch_start(tile, batch); entry < end; entry++) {
            const struct mp_claim claim = claim_of(tile, *entry);
            if (!is_death(*entry) && claim.from < to && claim.to > from)
                return true;
        }
    }
    return false;
}

static void drop_rivals_in(struct tile *tile, uint32_t batch, const mp_claims *large,
                           mp_claims *rivals)
{
    const uint64_t *end = tile->list->entries + tile->count;
    tile->claimed_in = batch;
    for (uint64_t *entry = batch_start(tile, batch); entry < end; entry++) {
        const struct mp_claim claim = claim_of(tile, *entry);
        if (!is_death(*entry) && mp_claims_rival(large, &claim)) {
            drop_site(entry);
            mp_vec_push(rivals, claim);
        }
    }
}

void mp_small_blocks_drop_rivals(struct mp_small_blocks *blocks, uint32_t batch,
                                 const mp_claims *large, mp_claims *rivals)
{
    mp_vec_each (claim, large) {
        uint64_t step = 0;
        for (struct tile *tile; (tile = next_tile(blocks, claim->from, claim->to, &step));)
            if (tile->claimed_in != batch)
                drop_rivals_in(tile, batch, large, rivals);
    }
}

/* The hook marks only the tile in which a small block starts. */
void mp_small_blocks_forget(struct mp_small_blocks *blocks, const struct mp_event_source *source,
                            const bool *marks)
{
    mp_table_each (struct tile, tile, &blocks->tiles)
        if (marks[mp_tile_mark(tile->number)] || marks[mp_tile_mark(tile->number - 1)])
            overwrite(tile, source, 0, UINT64_MAX, false);
}

/* Finds the grains at which the batch has both several threads and several blocks. */
static void drop_rival_sites(struct tile *tile, uint32_t batch)
{
    enum { THREADS = 1, BLOCKS = 2 };
    const uint64_t block_bits = (UINT64_C(1) << DEATH_AT) - 1;
    uint64_t *end = tile->list->entries + tile->count, *start = end;
    MP_AUTOFREE struct {
        uint64_t first[GRAINS];
        uint8_t differ[GRAINS];
    } *seen = mp_zalloc(1, sizeof(*seen));
    for (; start > tile->list->entries && !age_of(start[-1], batch); start--) {
        const uint64_t entry = start[-1];
        const struct grains grains = grains_of(entry);
        for (uint32_t i = grains.first; i <= grains.last && field(entry, SITE_AT, DEATH_AT); i++) {
            seen->first[i] = seen->first[i] ? seen->first[i] : entry;
            seen->differ[i] |= ((seen->first[i] ^ entry) >> THREAD_AT ? THREADS : 0) |
                               ((seen->first[i] ^ entry) & block_bits ? BLOCKS : 0);
        }
    }
    for (uint64_t *entry = start; entry < end; entry++) {
        const struct grains grains = grains_of(*entry);
        if (memchr(seen->differ + grains.first, THREADS | BLOCKS, grains.last - grains.first + 1))
            drop_site(entry);
    }
}

void mp_small_blocks_end_batch(struct mp_small_blocks *blocks, uint32_t batch)
{
    mp_vec_each (number, &blocks->mixed_tiles)
        drop_rival_sites(mp_table_find_word(&blocks->tiles, *number), batch);
    blocks->mixed_tiles.count = 0;
}

void mp_small_blocks_find(const struct mp_small_blocks *blocks, uint64_t address,
                          struct mp_moment moment, uint32_t newest, struct mp_owners *owners)
{
    const struct tile *tile = mp_table_find_word(&blocks->tiles, address / MP_TILE);
    if (!tile)
        return;
    const uint32_t offset = address % MP_TILE + MP_TILE;
    const uint64_t *first = tile->list->entries, *entry = first + tile->count;
    for (; tile->last_batch > moment.last_before && entry > first &&
           age_of(entry[-1], newest) < newest - moment.last_before;
         entry--) {
        if (offset - start_of(entry[-1]) < size_of(entry[-1]) && !is_death(entry[-1]) &&
            newest - age_of(entry[-1], newest) < moment.first_after)
            mp_owners_add(owners, block_of(tile, entry[-1]), false);
        if (owners->unknown)
            return;
    }
    /* The last block that was born there before the moment, unless a later event overlaps it. */
    const uint64_t *before = entry;
    while (entry > first && offset - start_of(entry[-1]) >= size_of(entry[-1]))
        entry--;
    if (entry == first || is_death(entry[-1]))
        return;
    for (const uint64_t *later = entry; later < before; later++)
        if (overlap(*later, entry[-1]))
            return;
    mp_owners_add(owners, block_of(tile, entry[-1]), true);
}

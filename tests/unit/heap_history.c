/*
 * Plays a made-up heap into a history: heap_history SEED THREADS. Blocks of all sizes take each
 * other's places, threads log in chunks of their own, most deaths go unlogged, and some batches are
 * lost. It fails at a wrong answer, and otherwise prints how many were right and how many unknown.
 * With `crowded`, it plays one huge batch in which large and small blocks keep taking one place.
 */
#include "record/heap/history.h"

enum { GRAIN = 16, GRAINS = 1 << 19, SLOTS = 600, MOST_THREADS = 4, BATCHES = 300, EVENTS = 40 };
enum { SAMPLES = 8, TICKS = 2 * EVENTS + 2 };
#define BASE UINT64_C(0x7f12fffc0000)

struct sample {
    uint64_t address, time;
    struct mp_heap_block truth;
};

struct heap {
    uint64_t random;
    bool taken[GRAINS];
    struct mp_heap_block slots[SLOTS];
    struct mp_log_batch *batch;
    size_t chunk_of[MOST_THREADS]; /* an index plus one */
    bool losing;
};

static uint64_t draw(struct heap *heap, uint64_t bound)
{
    heap->random = heap->random * 6364136223846793005U + 1442695040888963407U;
    return (heap->random >> 33) % bound;
}

static void log_event(struct heap *heap, size_t thread, uint64_t kind, struct mp_heap_block block)
{
    struct mp_log_batch *batch = heap->batch;
    const uint64_t last = block.address + (block.size < MP_TILE ? 0 : block.size);
    for (uint64_t tile = block.address / MP_TILE; batch->lost_tiles && tile <= last / MP_TILE;
         tile++)
        batch->lost_tiles[mp_tile_mark(tile)] = true;
    if (heap->losing)
        return;
    if (!batch->chunks.count || !heap->chunk_of[thread] ||
        batch->chunks.at[heap->chunk_of[thread] - 1].used + 2 > MP_CHUNK_WORDS) {
        mp_vec_push(&batch->chunks, {.thread = thread + 1});
        heap->chunk_of[thread] = batch->chunks.count;
    }
    struct mp_log_chunk *chunk = &batch->chunks.at[heap->chunk_of[thread] - 1];
    const uint64_t word = kind << MP_KIND_SHIFT | (uint64_t)block.site << MP_SITE_SHIFT;
    if (chunk->high == block.address >> 32 && block.size < MP_TILE) {
        chunk->words[chunk->used++] =
            word | block.size << MP_SHORT_SIZE_SHIFT | (uint32_t)block.address;
        return;
    }
    chunk->high = (uint32_t)(block.address >> 32);
    chunk->words[chunk->used++] = (uint64_t)MP_EVENT_WIDE << MP_KIND_SHIFT | block.address;
    chunk->words[chunk->used++] = word | block.size;
}

static void set_taken(struct heap *heap, const struct mp_heap_block *block, bool taken)
{
    if (block->size)
        memset(&heap->taken[(block->address - BASE) / GRAIN], taken,
               (block->size + GRAIN - 1) / GRAIN);
}

/* Frees a block, and puts another in the first gap that fits. */
static void replace_block(struct heap *heap, size_t threads)
{
    struct mp_heap_block *slot = &heap->slots[draw(heap, SLOTS)];
    if (slot->size && !draw(heap, 3))
        log_event(heap, draw(heap, threads), MP_EVENT_DEATH,
                  (struct mp_heap_block){slot->address, slot->size});
    set_taken(heap, slot, false);
    const uint64_t size = 1 + (draw(heap, 60000) >> draw(heap, 8)),
                   grains = (size + GRAIN - 1) / GRAIN;
    size_t start = 0;
    for (const bool *used; (used = memrchr(&heap->taken[start], true, grains));)
        start = (size_t)(used - heap->taken) + 1;
    *slot = (struct mp_heap_block){BASE + start * GRAIN, size, (uint16_t)(1 + draw(heap, 50))};
    set_taken(heap, slot, true);
    log_event(heap, draw(heap, threads), MP_EVENT_BIRTH, *slot);
}

/* The samples come in time order. */
static struct mp_log_batch *play_batch(struct heap *heap, size_t threads, uint64_t from,
                                       struct sample samples[SAMPLES])
{
    struct mp_log_batch *batch = heap->batch = mp_zalloc(1, sizeof(*batch));
    const uint64_t lost = draw(heap, 40) ? 0 : 1 + draw(heap, EVENTS);
    *batch = (struct mp_log_batch){.from = from, .until = from + TICKS};
    batch->lost_tiles = lost ? mp_zalloc(MP_TILE_MARKS, sizeof(bool)) : NULL;
    memset(heap->chunk_of, 0, sizeof(heap->chunk_of));
    for (size_t event = 0; event < EVENTS; event++) {
        heap->losing = event < lost;
        replace_block(heap, threads);
        const struct mp_heap_block *block = &heap->slots[draw(heap, SLOTS)];
        samples[event * SAMPLES / EVENTS] = (struct sample){
            block->address + draw(heap, MP_MAX(block->size, 1)), from + 2 * event + 1, *block};
    }
    mp_vec_each (chunk, &batch->chunks)
        chunk->used = 0;
    return batch;
}

/* To compare each of these births with each other would take far longer than a test may run. */
static int play_crowded_batch(void)
{
    enum { BIRTHS = 300000 };
    MP_AUTOFREE struct heap *heap = mp_zalloc(1, sizeof(*heap));
    MP_AUTO(mp_heap_history_deinit) struct mp_heap_history history;
    const struct mp_heap_block apart = {BASE + 8 * MP_TILE, 32, 3};
    struct mp_heap_block block;
    heap->batch = mp_zalloc(1, sizeof(*heap->batch));
    *heap->batch = (struct mp_log_batch){.from = 1, .until = 2};
    log_event(heap, 0, MP_EVENT_BIRTH, apart);
    for (uint64_t i = 0; i < BIRTHS; i++) {
        log_event(heap, 0, MP_EVENT_BIRTH, (struct mp_heap_block){BASE, 32, 1});
        log_event(heap, 1, MP_EVENT_BIRTH, (struct mp_heap_block){BASE, MP_TILE + i % MP_TILE, 2});
    }
    mp_vec_each (chunk, &heap->batch->chunks)
        chunk->used = 0;
    mp_heap_history_init(&history);
    mp_heap_history_add(&history, heap->batch);
    printf("%d ", mp_heap_history_find(&history, BASE, 3, &block));
    printf("%d\n", mp_heap_history_find(&history, apart.address, 3, &block));
    return !mp_same_block(&block, &apart);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "crowded") == 0)
        return play_crowded_batch();
    if (argc != 3)
        return 2;
    MP_AUTOFREE struct heap *heap = mp_zalloc(1, sizeof(*heap));
    MP_AUTO(mp_heap_history_deinit) struct mp_heap_history history;
    const size_t threads = MP_MIN(strtoul(argv[2], NULL, 10), MOST_THREADS);
    unsigned right = 0, unknown = 0;
    heap->random = strtoull(argv[1], NULL, 10);
    mp_heap_history_init(&history);
    for (uint64_t number = 1; number <= BATCHES; number++) {
        struct sample samples[SAMPLES];
        mp_heap_history_add(&history, play_batch(heap, threads, number * TICKS, samples));
        for (const struct sample *sample = samples; sample < samples + SAMPLES; sample++) {
            struct mp_heap_block block;
            if (!sample->truth.size)
                continue;
            mp_heap_history_settle(&history, sample->time);
            const bool found =
                mp_heap_history_find(&history, sample->address, sample->time, &block);
            if (found && !mp_same_block(&block, &sample->truth)) {
                printf("batch %lu: %#lx is in %#lx+%lu, but the answer was %#lx+%lu\n", number,
                       sample->address, sample->truth.address, sample->truth.size, block.address,
                       block.size);
                return 1;
            }
            right += found;
            unknown += !found;
        }
    }
    printf("%u %u\n", right, unknown);
    return 0;
}

#include "record/heap/history.h"

void mp_heap_history_init(struct mp_heap_history *history)
{
    *history = (struct mp_heap_history){.site_keys = MP_TABLE(struct mp_site_key, 1)};
    mp_vec_push(&history->applied, {.resume_at = 1});
    mp_small_blocks_init(&history->small);
}

void mp_heap_history_deinit(struct mp_heap_history *history)
{
    while (history->waiting)
        history->waiting = mp_log_batch_destroy(history->waiting);
    mp_vec_deinit(&history->applied);
    mp_vec_deinit(&history->large_births);
    free(history->incomplete);
    mp_small_blocks_deinit(&history->small);
    mp_large_blocks_deinit(&history->large);
    mp_table_deinit(&history->site_keys);
}

void mp_heap_history_add(struct mp_heap_history *history, struct mp_log_batch *batches)
{
    *(history->waiting ? &history->last_waiting->next : &history->waiting) = batches;
    for (; batches; batches = batches->next)
        history->last_waiting = batches;
}

static uint32_t newest_batch(const struct mp_heap_history *history)
{
    return history->settled + (uint32_t)history->applied.count - 1;
}

static uint64_t low_bits(uint64_t word, unsigned count)
{
    return word & ((UINT64_C(1) << count) - 1);
}

static bool *incomplete_tiles(struct mp_heap_history *history)
{
    if (!history->incomplete)
        history->incomplete = mp_zalloc(MP_TILE_MARKS, sizeof(*history->incomplete));
    return history->incomplete;
}

static void mark_incomplete(struct mp_heap_history *history, uint64_t address, uint64_t size)
{
    for (uint64_t i = 0; i <= MP_MIN(size / MP_TILE + 1, 2 * MP_TILE_MARKS); i++)
        incomplete_tiles(history)[mp_tile_mark(address / MP_TILE + i)] = true;
}

static void apply_event(struct mp_heap_history *history, const struct mp_event_source *source,
                        bool birth, struct mp_heap_block block)
{
    const bool small = block.size < MP_TILE && !block.mapped;
    if (birth && small) {
        mp_small_blocks_add(
            &history->small, source,
            &(struct mp_small_block){block.address, (uint32_t)block.size, block.site}, 1);
        return;
    }
    mp_small_blocks_end(&history->small, source, block.address, block.size);
    if (!block.address || (block.mapped && !block.size))
        return;
    if (birth) {
        if (!mp_large_blocks_add(&history->large, source, block))
            mark_incomplete(history, block.address, block.size);
        mp_vec_push(&history->large_births, {*source, block});
    } else {
        mp_large_blocks_end(&history->large, source, block);
    }
}

static void apply_wide(struct mp_heap_history *history, const struct mp_event_source *source,
                       uint64_t address, uint64_t word)
{
    if (word >> MP_KIND_SHIFT == MP_EVENT_SITE)
        ((struct mp_site_key *)mp_table_get(&history->site_keys, MP_KEY(address % MP_SITES)))->key =
            word;
    else
        apply_event(history, source, word >> MP_KIND_SHIFT == MP_EVENT_BIRTH,
                    (struct mp_heap_block){address, low_bits(word, MP_MAPPED_SHIFT),
                                           (word >> MP_SITE_SHIFT) % MP_SITES,
                                           word >> MP_MAPPED_SHIFT & 1});
}

static struct mp_small_block short_event(uint64_t high, uint64_t word)
{
    return (struct mp_small_block){high | (uint32_t)word, (word >> MP_SHORT_SIZE_SHIFT) % MP_TILE,
                                   (word >> MP_SITE_SHIFT) % MP_SITES};
}

/* Applies the run of short births that starts at a word, and gives the index after it. */
static size_t apply_births(struct mp_heap_history *history, const struct mp_event_source *source,
                           const struct mp_log_chunk *chunk, size_t at, uint64_t high)
{
    struct mp_small_block births[MP_CHUNK_WORDS];
    size_t count = 0;
    for (; at < MP_CHUNK_WORDS && chunk->words[at] >> MP_KIND_SHIFT == MP_EVENT_BIRTH; at++)
        births[count++] = short_event(high, chunk->words[at]);
    mp_small_blocks_add(&history->small, source, births, count);
    return at;
}

/* The words that earlier batches had are read too, for the upper half of the address. */
static void apply_chunk(struct mp_heap_history *history, const struct mp_event_source *source,
                        const struct mp_log_chunk *chunk)
{
    uint64_t high = 0;
    for (size_t at = 0; at < MP_CHUNK_WORDS && chunk->words[at];) {
        const uint64_t word = chunk->words[at], kind = word >> MP_KIND_SHIFT;
        const bool fresh = at >= chunk->used;
        if (kind == MP_EVENT_WIDE) {
            const uint64_t address = low_bits(word, MP_SITE_SHIFT);
            high = address >> 32 << 32;
            if (fresh && at + 1 < MP_CHUNK_WORDS)
                apply_wide(history, source, address, chunk->words[at + 1]);
            at += 2;
        } else if (fresh && kind == MP_EVENT_BIRTH) {
            at = apply_births(history, source, chunk, at, high);
        } else {
            const struct mp_small_block dead = short_event(high, word);
            if (fresh)
                apply_event(history, source, false,
                            (struct mp_heap_block){dead.address, dead.size});
            at++;
        }
    }
}

/* Past MP_BATCH_THREADS threads in one batch, several share a number. */
static uint8_t number_thread(uint64_t threads[MP_BATCH_THREADS], uint64_t thread)
{
    for (unsigned i = 0; i < MP_BATCH_THREADS; i++) {
        threads[i] = threads[i] ? threads[i] : thread;
        if (threads[i] == thread)
            return (uint8_t)i;
    }
    return (uint8_t)(mp_hash(&thread, 1) % MP_BATCH_THREADS);
}

/*
 * A large block may die unseen, and is then hidden by the small ones in its place. Where one of
 * those may go missing, it must not show through.
 */
static void end_replaced_blocks(struct mp_heap_history *history, uint32_t batch,
                                uint64_t tile_start)
{
    const uint64_t tile_end = tile_start + MP_TILE;
    const __auto_type pieces = &history->large.pieces;
    for (size_t i = mp_vec_rank(pieces, to, tile_start);
         i < pieces->count && pieces->at[i].from < tile_end; i++) {
        struct mp_block_piece *piece = &pieces->at[i];
        if (!piece->died && !piece->block.mapped &&
            mp_small_blocks_any_birth(&history->small, batch, MP_MAX(piece->from, tile_start),
                                      MP_MIN(piece->to, tile_end))) {
            piece->died = batch;
            mark_incomplete(history, piece->from, piece->to - piece->from);
        }
    }
}

static struct mp_claim claim_of(const struct mp_large_birth *birth)
{
    return (struct mp_claim){birth->block.address, birth->block.address + birth->block.size,
                             birth->source.thread};
}

static void drop_large_rivals(struct mp_heap_history *history, uint32_t batch)
{
    MP_AUTOVEC mp_claims large = {0};
    MP_AUTOVEC mp_claims small = {0};
    mp_vec_each (birth, &history->large_births)
        mp_vec_push(&large, claim_of(birth));
    mp_claims_index(&large);
    mp_small_blocks_drop_rivals(&history->small, batch, &large, &small);
    mp_claims_index(&small);
    mp_vec_each (birth, &history->large_births) {
        const struct mp_heap_block *block = &birth->block;
        const struct mp_claim claim = claim_of(birth);
        const bool rivalled = mp_claims_rival(&small, &claim);
        if (!mp_large_blocks_drop_rivals(&history->large, &birth->source, block, rivalled) ||
            rivalled)
            mark_incomplete(history, block->address - MP_TILE, block->size + MP_TILE);
    }
}

/*
 * The events of different threads in one batch are in no known order. So where two threads had
 * unlike blocks at one place, neither keeps its site.
 */
static void drop_rivals(struct mp_heap_history *history, uint32_t batch, bool several_threads)
{
    mp_vec_each (tile, &history->small.mixed_tiles) {
        mark_incomplete(history, (*tile - 1) * MP_TILE, 0);
        end_replaced_blocks(history, batch, *tile * MP_TILE);
    }
    mp_small_blocks_end_batch(&history->small, batch);
    if (several_threads)
        drop_large_rivals(history, batch);
    history->large_births.count = 0;
}

static void apply_batch(struct mp_heap_history *history, const struct mp_log_batch *batch)
{
    mp_vec_push(&history->applied, {batch->from, batch->until, batch->resume_at});
    struct mp_event_source source = {newest_batch(history), history->settled};
    if (batch->lost_tiles) {
        mp_small_blocks_forget(&history->small, &source, batch->lost_tiles);
        mp_large_blocks_forget(&history->large, batch->lost_tiles);
        for (size_t i = 0; i < MP_TILE_MARKS; i++)
            incomplete_tiles(history)[i] |= batch->lost_tiles[i];
    }
    uint64_t threads[MP_BATCH_THREADS] = {0};
    mp_vec_each (chunk, &batch->chunks) {
        source.thread = number_thread(threads, chunk->thread);
        apply_chunk(history, &source, chunk);
    }
    drop_rivals(history, source.batch, threads[1]);
}

static void apply_next(struct mp_heap_history *history)
{
    apply_batch(history, history->waiting);
    history->waiting = mp_log_batch_destroy(history->waiting);
}

static struct mp_moment moment_at(struct mp_heap_history *history, uint64_t time)
{
    while (history->waiting && history->waiting->from < time)
        apply_next(history);
    const size_t before = mp_vec_rank(&history->applied, until, time);
    const size_t begun = mp_vec_rank(&history->applied, from, time);
    return (struct mp_moment){history->settled + (uint32_t)MP_MAX(before, 1) - 1,
                              history->settled + (uint32_t)MP_MAX(begun, 1)};
}

static const struct mp_applied_batch *applied_batch(const struct mp_heap_history *history,
                                                    uint32_t number)
{
    return &history->applied.at[number - history->settled];
}

void mp_heap_history_settle(struct mp_heap_history *history, uint64_t time)
{
    for (;; apply_next(history)) {
        const size_t done = mp_vec_rank(&history->applied, until, time);
        if (done > 1) {
            history->settled += (uint32_t)done - 1;
            history->applied.count -= done - 1;
            memmove(history->applied.at, history->applied.at + done - 1,
                    history->applied.count * sizeof(*history->applied.at));
        }
        if (!history->waiting || history->waiting->until > time)
            return;
    }
}

/*
 * A small block that was born in a large one shows that this has died, or that it is an allocator's
 * own mapping. A later large block would have ended the small one.
 */
static struct mp_owners find_owners(const struct mp_heap_history *history, uint64_t address,
                                    struct mp_moment moment)
{
    struct mp_owners small = {0}, large = {0};
    mp_small_blocks_find(&history->small, address, moment, newest_batch(history), &small);
    mp_large_blocks_find(&history->large, address, moment, &large);
    if (!small.any || !large.any)
        return small.any ? small : large;
    small.unknown |= small.from_before ? !large.from_before : !large.block.mapped;
    return small;
}

bool mp_heap_history_find(struct mp_heap_history *history, uint64_t address, uint64_t time,
                          struct mp_heap_block *block)
{
    const struct mp_moment moment = moment_at(history, time);
    const struct mp_owners owners = find_owners(history, address, moment);
    /* A birth near the moment settles nothing if an earlier owner may be missing. */
    const bool incomplete =
        history->incomplete && (history->incomplete[mp_tile_mark(address / MP_TILE)] ||
                                history->incomplete[mp_tile_mark(address / MP_TILE - 1)]);
    *block = owners.block;
    return owners.any && !owners.unknown && time >= history->applied.at[0].until &&
           (owners.from_before || !incomplete);
}

struct mp_applied_batch mp_heap_history_init_fork(struct mp_heap_history *history,
                                                  struct mp_heap_history *parent, uint64_t time)
{
    const uint32_t last = moment_at(parent, time).last_before;
    mp_heap_history_init(history);
    history->settled = last;
    history->applied.at[0] = *applied_batch(parent, last);
    mp_small_blocks_init_copy(&history->small, &parent->small, last, newest_batch(parent) - last);
    mp_large_blocks_init_copy(&history->large, &parent->large, last);
    if (parent->incomplete)
        memcpy(incomplete_tiles(history), parent->incomplete, MP_TILE_MARKS * sizeof(bool));
    return history->applied.at[0];
}

#include "record/heap/large_blocks.h"

#include "heaphook/ledger.h"

/* To add a piece, those after it are moved. Past this many, a block is not worth that time. */
enum { MOST_MOVED = 16384 };

struct span {
    size_t first, end;
};

void mp_large_blocks_deinit(struct mp_large_blocks *blocks)
{
    mp_vec_deinit(&blocks->pieces);
}

void mp_large_blocks_init_copy(struct mp_large_blocks *blocks,
                               const struct mp_large_blocks *original, uint32_t last)
{
    *blocks = (struct mp_large_blocks){0};
    mp_vec_each (piece, &original->pieces)
        if (piece->born <= last && (!piece->died || piece->died > last))
            mp_vec_push(&blocks->pieces, *piece)->died = 0;
}

/* Replaces the pieces of a span with one that is not yet filled in. */
static struct mp_block_piece *replace(struct mp_large_blocks *blocks, struct span span)
{
    const size_t tail = blocks->pieces.count - span.end;
    mp_vec_extend(&blocks->pieces, 1);
    struct mp_block_piece *place = &blocks->pieces.at[span.first];
    if (span.end != span.first + 1)
        memmove(place + 1, &blocks->pieces.at[span.end], tail * sizeof(*place));
    blocks->pieces.count = span.first + 1 + tail;
    return place;
}

static void cut_at(struct mp_large_blocks *blocks, uint64_t address)
{
    const size_t rank = mp_vec_rank(&blocks->pieces, from, address - 1);
    if (!rank || blocks->pieces.at[rank - 1].to <= address)
        return;
    struct mp_block_piece *upper = replace(blocks, (struct span){rank, rank});
    *upper = upper[-1];
    upper->from = upper[-1].to = address;
}

static struct span overlapping(const struct mp_large_blocks *blocks, uint64_t from, uint64_t to)
{
    return (struct span){mp_vec_rank(&blocks->pieces, to, from),
                         mp_vec_rank(&blocks->pieces, from, to - 1)};
}

static bool is_costly(const struct mp_large_blocks *blocks, struct span span)
{
    return blocks->pieces.count - span.end > MOST_MOVED;
}

/*
 * Makes a range hold whole pieces only, and gives those. The rest of a mapping lives on, but a heap
 * block that loses any part is dead. If cutting is costly, the pieces just lose their sites.
 */
static struct span isolate(struct mp_large_blocks *blocks, uint64_t from, uint64_t to,
                           uint32_t batch)
{
    const struct span span = overlapping(blocks, from, to);
    for (size_t i = span.first; i < span.end; i++) {
        struct mp_block_piece *piece = &blocks->pieces.at[i];
        if (is_costly(blocks, span))
            piece->block.site = 0;
        else if (!piece->block.mapped && !piece->died)
            piece->died = batch;
    }
    if (is_costly(blocks, span))
        return (struct span){span.end, span.end};
    cut_at(blocks, from);
    cut_at(blocks, to);
    return overlapping(blocks, from, to);
}

static void drop_dead(struct mp_large_blocks *blocks, uint32_t settled)
{
    size_t kept = 0;
    mp_vec_each (piece, &blocks->pieces)
        if (!piece->died || piece->died > settled)
            blocks->pieces.at[kept++] = *piece;
    blocks->pieces.count = kept;
    blocks->sweep_at = 2 * kept + 16;
}

bool mp_large_blocks_add(struct mp_large_blocks *blocks, const struct mp_event_source *source,
                         struct mp_heap_block block)
{
    if (blocks->pieces.count >= blocks->sweep_at)
        drop_dead(blocks, source->settled);
    struct mp_block_piece piece = {block.address, block.address + block.size, block, source->batch,
                                   .thread = source->thread};
    const struct span span = isolate(blocks, piece.from, piece.to, source->batch);
    if (span.first == span.end && (!block.site || is_costly(blocks, span)))
        return false;
    for (size_t i = span.first; i < span.end; i++) {
        const struct mp_block_piece *old = &blocks->pieces.at[i];
        const bool same = mp_same_block(&old->block, &block);
        if (old->died && old->died <= source->settled)
            continue;
        piece.successor |= !same || (old->successor && old->born > source->settled);
    }
    *replace(blocks, span) = piece;
    return true;
}

void mp_large_blocks_end(struct mp_large_blocks *blocks, const struct mp_event_source *source,
                         struct mp_heap_block range)
{
    const size_t rank = mp_vec_rank(&blocks->pieces, from, range.address);
    struct span span = {rank, rank};
    if (range.mapped)
        span = isolate(blocks, range.address, range.address + range.size, source->batch);
    else if (rank && blocks->pieces.at[rank - 1].from == range.address)
        span.first -= !blocks->pieces.at[rank - 1].block.mapped;
    for (size_t i = span.first; i < span.end; i++)
        if (!blocks->pieces.at[i].died)
            blocks->pieces.at[i].died = source->batch;
}

bool mp_large_blocks_drop_rivals(struct mp_large_blocks *blocks,
                                 const struct mp_event_source *source,
                                 const struct mp_heap_block *block, bool itself)
{
    const struct span span = overlapping(blocks, block->address, block->address + block->size);
    bool alone = true;
    for (size_t i = span.first; i < span.end; i++) {
        struct mp_block_piece *piece = &blocks->pieces.at[i];
        const bool same = mp_same_block(&piece->block, block);
        if (piece->born == source->batch && (same ? itself : piece->thread != source->thread))
            piece->block.site = 0;
        alone &= same && !piece->died;
    }
    return alone && span.end > span.first;
}

/* The tile before counts too, since the hook marks only the one in which a small block starts. */
static bool is_marked(const struct mp_block_piece *piece, const bool *marks)
{
    const uint64_t first = piece->from / MP_TILE;
    const uint64_t last = MP_MIN((piece->to - 1) / MP_TILE, first + MP_TILE_MARKS);
    for (uint64_t tile = first - 1; tile <= last; tile++)
        if (marks[mp_tile_mark(tile)])
            return true;
    return false;
}

void mp_large_blocks_forget(struct mp_large_blocks *blocks, const bool *marks)
{
    mp_vec_each (piece, &blocks->pieces)
        if (piece->block.site && is_marked(piece, marks))
            piece->block.site = 0;
}

void mp_large_blocks_find(const struct mp_large_blocks *blocks, uint64_t address,
                          struct mp_moment moment, struct mp_owners *owners)
{
    const size_t rank = mp_vec_rank(&blocks->pieces, from, address);
    const struct mp_block_piece *piece = rank ? &blocks->pieces.at[rank - 1] : NULL;
    if (!piece || address >= piece->to || (piece->died && piece->died <= moment.last_before))
        return;
    if (piece->born > moment.last_before && piece->successor)
        mp_owners_add(owners, (struct mp_heap_block){0}, false);
    else if (piece->born < moment.first_after)
        mp_owners_add(owners, piece->block, piece->born <= moment.last_before);
}

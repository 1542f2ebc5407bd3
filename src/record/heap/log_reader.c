#include "record/heap/log_reader.h"

#include "base/clock.h"

#include <limits.h>
#include <sys/uio.h>

_Static_assert(MP_CHUNKS <= IOV_MAX, "one system call can read any set of chunks");

struct pieces {
    const struct iovec *at;
    size_t count;
};

static bool read_pieces(const struct mp_remote_ledger *ledger, struct pieces from, struct pieces to,
                        size_t size)
{
    return process_vm_readv((pid_t)ledger->pid, to.at, to.count, from.at, from.count, 0) ==
               (ssize_t)size ||
           (ledger->tid && process_vm_readv((pid_t)ledger->tid, to.at, to.count, from.at,
                                            from.count, 0) == (ssize_t)size);
}

bool mp_ledger_read(const struct mp_remote_ledger *ledger, size_t offset, void *to, size_t size)
{
    const struct iovec remote = {(void *)(ledger->address + offset), size}, local = {to, size};
    return read_pieces(ledger, (struct pieces){&remote, 1}, (struct pieces){&local, 1}, size);
}

struct mp_log_batch *mp_log_batch_destroy(struct mp_log_batch *batch)
{
    struct mp_log_batch *next = batch->next;
    mp_vec_deinit(&batch->chunks);
    free(batch->lost_tiles);
    free(batch);
    return next;
}

void mp_log_reader_deinit(struct mp_log_reader *reader)
{
    mp_vec_deinit(&reader->open);
}

static bool read_head(struct mp_log_reader *reader, struct mp_ledger_head *head)
{
    if (!mp_ledger_read(&reader->ledger, offsetof(struct mp_ledger, head), head, sizeof(*head)) ||
        (reader->token && head->token != reader->token))
        return false;
    reader->token = head->token;
    return head->chunks_taken + 1 >= reader->next_chunk;
}

static uint64_t oldest_wanted(const struct mp_log_reader *reader)
{
    return reader->open.count ? reader->open.at[0].number : reader->next_chunk;
}

/* The number of the oldest chunk that has not been taken again. */
static uint64_t oldest_kept(const struct mp_ledger_head *head)
{
    return head->chunks_taken - MP_MIN(head->chunks_taken, MP_CHUNKS) + 1;
}

static void forget_before(struct mp_log_reader *reader, uint64_t number)
{
    size_t kept = 0;
    mp_vec_each (open, &reader->open)
        if (open->number >= number)
            reader->open.at[kept++] = *open;
    reader->open.count = kept;
    reader->next_chunk = MP_MAX(reader->next_chunk, number);
}

/* The kernel pins pages for each remote piece, so it reads in the order of addresses. */
static bool copy_open_chunks(const struct mp_log_reader *reader, struct mp_log_batch *batch)
{
    const size_t size = sizeof(struct mp_log_chunk), count = reader->open.count;
    if (!count)
        return true;
    batch->chunks.at = mp_resize(NULL, count, size);
    batch->chunks.count = batch->chunks.room = count;
    struct mp_log_chunk *copies[MP_CHUNKS] = {0};
    for (size_t i = 0; i < count; i++)
        copies[mp_chunk_index(reader->open.at[i].number)] = &batch->chunks.at[i];

    const uintptr_t chunks = reader->ledger.address + offsetof(struct mp_ledger, chunks);
    MP_AUTOVEC MP_VEC(struct iovec) remote = {0};
    MP_AUTOVEC MP_VEC(struct iovec) local = {0};
    for (size_t index = 0; index < MP_CHUNKS; index++) {
        if (!copies[index])
            continue;
        mp_vec_push(&local, {copies[index], size});
        if (remote.count && copies[index - 1])
            remote.at[remote.count - 1].iov_len += size;
        else
            mp_vec_push(&remote, {(void *)(chunks + index * size), size});
    }
    return read_pieces(&reader->ledger, (struct pieces){remote.at, remote.count},
                       (struct pieces){local.at, local.count}, count * size);
}

/* Counts the words of whole events, and ends them with a 0. */
static uint16_t trim_words(struct mp_log_chunk *chunk, uint16_t known)
{
    uint16_t count = known;
    while (count < MP_CHUNK_WORDS && chunk->words[count])
        count++;
    if (count && chunk->words[count - 1] >> MP_KIND_SHIFT == MP_EVENT_WIDE)
        chunk->words[--count] = 0;
    return count;
}

/*
 * Keeps the copies that hold something new, and the chunks that may grow: those of `lap` that have
 * room, and any that its thread has yet to prepare. Those before `oldest` may have been copied
 * while they were being taken again.
 */
static void sort_out(struct mp_log_reader *reader, struct mp_log_batch *batch, uint64_t lap,
                     uint64_t oldest)
{
    size_t news = 0, still_open = 0;
    for (size_t i = 0; i < reader->open.count; i++) {
        const struct mp_open_chunk open = reader->open.at[i];
        struct mp_log_chunk *chunk = &batch->chunks.at[i];
        if (open.number < oldest)
            continue;
        const bool ready = chunk->number == open.number;
        const uint16_t count = ready ? trim_words(chunk, open.words_read) : 0;
        if (!count || (count < MP_CHUNK_WORDS && mp_chunk_lap(open.number) >= lap))
            reader->open.at[still_open++] = (struct mp_open_chunk){open.number, count};
        chunk->used = open.words_read;
        if (count > open.words_read && news++ != i)
            batch->chunks.at[news - 1] = *chunk;
    }
    reader->open.count = still_open;
    batch->chunks.count = news;
}

/* Every tile with an event since the start of a lap. */
static bool *find_tiles_since(const struct mp_log_reader *reader, uint64_t first_lap, uint64_t lap)
{
    enum { LAPS_WHILE_READING = 256 };
    MP_AUTOFREE uint16_t *laps = mp_zalloc(MP_TILE_MARKS, sizeof(*laps));
    bool *tiles = mp_zalloc(MP_TILE_MARKS, sizeof(*tiles));
    const bool read = mp_ledger_read(&reader->ledger, offsetof(struct mp_ledger, tile_laps), laps,
                                     MP_TILE_MARKS * sizeof(*laps));
    for (size_t i = 0; i < MP_TILE_MARKS; i++)
        tiles[i] = !read || (uint16_t)(laps[i] - first_lap) <= lap - first_lap + LAPS_WHILE_READING;
    return tiles;
}

static bool fill_batch(struct mp_log_reader *reader, uint64_t most, struct mp_log_batch *batch)
{
    struct mp_ledger_head head, afterwards;
    if (!read_head(reader, &head))
        return false;
    const uint64_t wanted = oldest_wanted(reader), end = head.chunks_taken + 1;
    const bool too_many = MP_MIN(end - reader->next_chunk, MP_CHUNKS) > most;
    forget_before(reader, too_many ? end : oldest_kept(&head));
    while (reader->next_chunk < end)
        mp_vec_push(&reader->open, {reader->next_chunk++});
    if (!copy_open_chunks(reader, batch) || !read_head(reader, &afterwards))
        return false;
    sort_out(reader, batch, head.lap, oldest_kept(&afterwards));
    if (too_many || wanted < oldest_kept(&afterwards))
        batch->lost_tiles =
            find_tiles_since(reader, mp_chunk_lap(wanted), mp_chunk_lap(afterwards.chunks_taken));
    batch->resume_at = MP_MAX(oldest_wanted(reader) / MP_LAP_CHUNKS * MP_LAP_CHUNKS, 1);
    return true;
}

bool mp_log_read(struct mp_log_reader *reader, uint64_t most, struct mp_log_batch **found)
{
    const uint64_t now = mp_now();
    struct mp_log_batch *batch = mp_zalloc(1, sizeof(*batch));
    const bool read = fill_batch(reader, most, batch);
    batch->from = reader->looked_at;
    batch->until = mp_now();
    reader->looked_at = read ? now : reader->looked_at;
    *found = read && (batch->chunks.count || batch->lost_tiles) ? batch : NULL;
    if (!*found)
        mp_log_batch_destroy(batch);
    return read;
}

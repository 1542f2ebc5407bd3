#include "record/open_binaries.h"

#include "record/build_id_cache.h"

/* Closing any binary empties the cache of decoded code, so they are closed a batch at a time. */
enum { FIRST_LIMIT = 128, BATCH = 32 };

struct open_binary {
    struct mp_binary *binary;
    bool wanted; /* it was mapped since the last trim, so it may well be again */
    bool kept;
};

void mp_open_binaries_init(struct mp_open_binaries *binaries, struct mp_machine *machine,
                           const struct mp_record_options *options)
{
    *binaries =
        (struct mp_open_binaries){machine, options, options->cache,
                                  .open = MP_TABLE(struct open_binary, 1), .limit = FIRST_LIMIT};
}

void mp_open_binaries_deinit(struct mp_open_binaries *binaries)
{
    mp_table_deinit(&binaries->open);
}

bool mp_open_binaries_add(struct mp_open_binaries *binaries, struct mp_binary *binary)
{
    if (!mp_binary_open(binary))
        return binary->state == MP_BINARY_CHANGED;
    struct open_binary *entry = mp_table_get(&binaries->open, MP_KEY((uintptr_t)binary));
    entry->wanted = true;
    return true;
}

static void want(struct mp_open_binaries *binaries, const struct mp_binary *binary)
{
    struct open_binary *entry =
        binary ? mp_table_find_word(&binaries->open, (uintptr_t)binary) : NULL;
    if (entry)
        entry->wanted = true;
}

static void copy_to_cache(struct mp_open_binaries *binaries, const mp_binary_list *list)
{
    binaries->caching = binaries->caching && mp_cache_binaries(binaries->options, list);
}

MP_PRINTF(1, 2) static void tell_nothing(const char *format, ...)
{
    (void)format;
}

/* Whatever goes wrong here goes wrong again at the end, and is told then. */
void mp_open_binaries_keep(struct mp_open_binaries *binaries)
{
    enum { QUICK_TO_COPY = 16 << 20 };
    MP_AUTOVEC mp_binary_list fresh = {0};
    mp_table_each (struct open_binary, open, &binaries->open) {
        if (open->binary->used && !open->kept && open->binary->size <= QUICK_TO_COPY &&
            !mp_is_runtime_library(open->binary->path))
            mp_vec_push(&fresh, open->binary);
        open->kept = open->binary->used;
    }
    if (fresh.count && binaries->caching)
        mp_cache_binaries(
            &(struct mp_record_options){.cache = binaries->options->cache, .tell = tell_nothing},
            &fresh);
}

static void close_binary(struct mp_binary *binary)
{
    mp_binary_deinit(binary);
    *binary = (struct mp_binary){.path = binary->path,
                                 .id = binary->id,
                                 .search = binary->search,
                                 .live_path = binary->live_path,
                                 .status = binary->status};
}

static void close_unwanted(struct mp_open_binaries *binaries)
{
    MP_AUTOVEC mp_binary_list leaving = {0};
    for (size_t i = binaries->open.count; i-- > 0;) {
        struct open_binary *open = mp_table_at(&binaries->open, i);
        if (open->wanted)
            continue;
        mp_vec_push(&leaving, open->binary);
        mp_table_remove(&binaries->open, open);
    }
    copy_to_cache(binaries, &leaving);
    mp_vec_each (binary, &leaving)
        close_binary(*binary);
}

bool mp_open_binaries_trim(struct mp_open_binaries *binaries, bool swept)
{
    if (binaries->open.count <= (swept ? FIRST_LIMIT : binaries->limit))
        return false;
    mp_table_each (struct mp_process, process, &binaries->machine->processes) {
        mp_vec_each (slot, &process->space->maps) {
            want(binaries, slot->map->binary);
            want(binaries, slot->map->image.binary);
        }
    }
    size_t unwanted = 0;
    mp_table_each (struct open_binary, open, &binaries->open)
        unwanted += !open->wanted;
    if (unwanted >= BATCH)
        close_unwanted(binaries);
    mp_table_each (struct open_binary, open, &binaries->open)
        open->wanted = false;
    binaries->limit = MP_MAX(binaries->open.count + BATCH, FIRST_LIMIT);
    return unwanted >= BATCH;
}

void mp_open_binaries_finish(struct mp_open_binaries *binaries)
{
    MP_AUTOVEC mp_binary_list all = {0};
    mp_table_each (struct mp_binary_entry, entry, &binaries->machine->binaries)
        mp_vec_push(&all, entry->binary);
    copy_to_cache(binaries, &all);
}

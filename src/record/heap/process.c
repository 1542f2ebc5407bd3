#include "record/heap/process.h"

#include "base/clock.h"

#include <signal.h>

static struct mp_heap_process *create(struct mp_log_watcher *watcher,
                                      struct mp_remote_ledger ledger)
{
    struct mp_heap_process *process = mp_zalloc(1, sizeof(*process));
    process->ledger = ledger;
    process->watcher = watcher;
    return process;
}

struct mp_heap_process *mp_heap_process_create(struct mp_log_watcher *watcher,
                                               struct mp_remote_ledger ledger, uint64_t time)
{
    struct mp_heap_process *process = create(watcher, ledger);
    mp_heap_history_init(&process->history);
    process->log = mp_log_watcher_add(
        watcher, (struct mp_log_reader){ledger, .looked_at = time, .next_chunk = 1});
    return process;
}

/* It looks at the log if the batches so far do not reach to `time`. */
static void collect(struct mp_heap_process *process, uint64_t time)
{
    process->news =
        mp_log_watcher_collect(process->watcher, process->log, time, process->ledger.tid);
    mp_heap_history_add(&process->history, process->news.batches);
    process->news.batches = NULL;
}

/* From the fork on, each has its own sites. So the child's are read from the child. */
struct mp_heap_process *mp_heap_process_fork(struct mp_heap_process *parent, uint32_t pid,
                                             uint64_t time)
{
    const struct mp_remote_ledger ledger = {pid, .address = parent->ledger.address};
    struct mp_heap_process *child = create(parent->watcher, ledger);
    collect(parent, 0);
    const struct mp_applied_batch last =
        mp_heap_history_init_fork(&child->history, &parent->history, time);
    child->log =
        mp_log_watcher_add(child->watcher, (struct mp_log_reader){ledger, parent->news.token,
                                                                  last.until, last.resume_at});
    return child;
}

void mp_heap_process_destroy(struct mp_heap_process *process)
{
    mp_log_watcher_remove(process->watcher, process->log);
    mp_heap_history_deinit(&process->history);
    mp_vec_deinit(&process->pins);
    free(process);
}

void mp_heap_process_next_round(struct mp_heap_process *process, uint64_t settled)
{
    process->gave_up = false;
    collect(process, process->news.unreadable && !process->ended_by ? UINT64_MAX : 0);
    mp_heap_history_settle(&process->history, settled);
    if (process->news.unreadable && !process->ended_by &&
        kill((pid_t)process->ledger.pid, 0) != 0 && errno == ESRCH)
        process->ended_by = mp_now();
}

/* Fails if the process has gone on to another program, whose ledger may lie in the same place. */
static bool read_ledger(const struct mp_heap_process *process, size_t offset, void *to, size_t size)
{
    struct mp_ledger_head head;
    return mp_ledger_read(&process->ledger, offset, to, size) &&
           mp_ledger_read(&process->ledger, offsetof(struct mp_ledger, head), &head,
                          sizeof(head)) &&
           head.token == process->news.token;
}

static void read_pins(struct mp_heap_process *process)
{
    const uint64_t now = mp_now();
    MP_AUTOFREE struct mp_ledger_pin *pins = mp_resize(NULL, MP_PINS, sizeof(*pins));
    if (!read_ledger(process, offsetof(struct mp_ledger, pins), pins, MP_PINS * sizeof(*pins))) {
        process->gave_up = true;
        return;
    }
    process->pins_read_at = now;
    process->pins.count = 0;
    mp_array_each (pin, pins, MP_PINS)
        if (pin->address > MP_PIN_BUSY && pin->site)
            mp_vec_push(&process->pins, *pin);
}

/* The coarse clock lags by up to a tick, and by more if the CPU that keeps time is held up. */
static bool was_made_before(const struct mp_ledger_pin *pin, uint64_t time)
{
    enum { LAG_MS = 10 };
    return pin->born && (int32_t)((uint32_t)(time / MP_MS) - pin->born) > LAG_MS;
}

/* A pin that was made before a time, and is still there after it, held its addresses then. */
static bool find_pin(struct mp_heap_process *process, uint64_t address, uint64_t time,
                     struct mp_heap_block *block)
{
    if (process->pins_read_at < time && !process->gave_up)
        read_pins(process);
    const struct mp_ledger_pin *smallest = NULL;
    mp_vec_each (pin, &process->pins)
        if (address - pin->address < pin->size && (!smallest || pin->size < smallest->size))
            smallest = pin;
    if (!smallest || process->pins_read_at < time || !was_made_before(smallest, time))
        return false;
    *block =
        (struct mp_heap_block){smallest->address, smallest->size, smallest->site, smallest->mapped};
    return true;
}

bool mp_heap_process_find(struct mp_heap_process *process, uint32_t tid, uint64_t address,
                          uint64_t time, struct mp_heap_block *block)
{
    process->ledger.tid = tid;
    if (process->news.complete_until < time && !process->gave_up)
        collect(process, time);
    process->gave_up |= process->news.complete_until < time;
    if (process->news.complete_until < time)
        return false;
    return mp_heap_history_find(&process->history, address, time, block) ||
           find_pin(process, address, time, block);
}

/* The log has a site's key unless that event was lost, or came before a fork. 0 if unknown. */
static uint64_t key_of(struct mp_heap_process *process, uint32_t site)
{
    struct mp_site_key *known = mp_table_get(&process->history.site_keys, MP_KEY(site));
    const size_t offset = offsetof(struct mp_ledger, sites) + site * sizeof(struct mp_ledger_site);
    uint64_t key;
    if (!known->key && read_ledger(process, offset, &key, sizeof(key)))
        known->key = key;
    return known->key;
}

size_t mp_heap_process_stack(struct mp_heap_process *process, uint32_t site,
                             uint64_t returns[MP_HOOK_DEPTH])
{
    uint64_t keys[MP_HOOK_DEPTH];
    size_t depth = 0;
    for (; site && depth < MP_HOOK_DEPTH; site = (keys[depth++] >> MP_SITE_SHIFT) % MP_SITES)
        if (!(keys[depth] = key_of(process, site)))
            return 0;
    for (size_t i = 0; i < depth; i++)
        returns[i] = keys[depth - 1 - i] & ((UINT64_C(1) << MP_SITE_SHIFT) - 1);
    return site ? 0 : depth;
}

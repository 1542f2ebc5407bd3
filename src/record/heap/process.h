/* The heap of one process that has the hook loaded: its log, its history and its pins. */
#pragma once

#include "record/heap/history.h"
#include "record/heap/watcher.h"

struct mp_heap_process {
    struct mp_remote_ledger ledger;
    struct mp_log_watcher *watcher; /* borrowed */
    struct mp_watched_log *log;
    struct mp_log_news news; /* the last, without its batches */
    struct mp_heap_history history;

    bool gave_up;      /* it could not be read, and is not tried again in this round */
    uint64_t ended_by; /* a time at which it was gone, or 0 */

    uint64_t pins_read_at;
    MP_VEC(struct mp_ledger_pin) pins; /* those that were alive then */
};

/* For a process that loaded the hook at `time`, or had it then. */
struct mp_heap_process *mp_heap_process_create(struct mp_log_watcher *watcher,
                                               struct mp_remote_ledger ledger, uint64_t time);
struct mp_heap_process *mp_heap_process_fork(struct mp_heap_process *parent, uint32_t pid,
                                             uint64_t time);
void mp_heap_process_destroy(struct mp_heap_process *process);

/* Starts a round, in which no time before `settled` will be asked about. */
void mp_heap_process_next_round(struct mp_heap_process *process, uint64_t settled);

/* The block that held an address when the thread `tid` accessed it. Fails if that is not certain.
 */
bool mp_heap_process_find(struct mp_heap_process *process, uint32_t tid, uint64_t address,
                          uint64_t time, struct mp_heap_block *block);

/* Writes a site's return addresses, innermost first, and gives their number. 0 if unknown. */
size_t mp_heap_process_stack(struct mp_heap_process *process, uint32_t site,
                             uint64_t returns[MP_HOOK_DEPTH]);

#include "record/reaper.h"

#include "base/file.h"
#include "symbols/space.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* At least this many threads start or end between two sweeps. */
enum { SWEEP_INTERVAL = 256 };
/* A process gains at least this many maps between two checks of them. */
enum { CHECK_INTERVAL = 2048 };

void mp_reaper_deinit(struct mp_reaper *reaper)
{
    mp_vec_deinit(&reaper->crowded);
}

/* Signal 0 is not sent. A main thread that has ended exists for as long as its process does. */
static bool exists(uint32_t pid, uint32_t tid)
{
    return syscall(SYS_tgkill, pid, tid, 0) == 0 || errno != ESRCH;
}

/* Adds the pids of the threads that stay to `in_use`. */
static void sweep_threads(struct mp_reaper *reaper, struct mp_table *in_use)
{
    struct mp_machine *machine = reaper->machine;
    for (size_t i = machine->threads.count; i-- > 0;) {
        struct mp_thread *thread = mp_table_at(&machine->threads, i);
        const uint32_t pid = thread->space->pid, tid = (uint32_t)thread->tid;
        if (thread->state == MP_THREAD_LONG_GONE) {
            reaper->ops->forget_thread(reaper->context, tid);
            mp_machine_forget_thread(machine, thread);
            continue;
        }
        if (thread->state == MP_THREAD_RUNNING && exists(pid, tid))
            reaper->survivors++;
        else
            thread->state = MP_THREAD_LONG_GONE;
        mp_table_get(in_use, MP_KEY(pid));
    }
}

/* A process may have threads that no record has shown, so the kernel has the last word. */
static void sweep_processes(struct mp_reaper *reaper, const struct mp_table *in_use)
{
    struct mp_machine *machine = reaper->machine;
    for (size_t i = machine->processes.count; i-- > 0;) {
        struct mp_process *process = mp_table_at(&machine->processes, i);
        const uint32_t pid = process->space->pid;
        if (mp_table_find_word(in_use, pid))
            continue;
        if (exists(pid, pid)) {
            reaper->survivors++;
            continue;
        }
        reaper->ops->forget_process(reaper->context, process->space);
        mp_machine_forget_process(machine, process);
    }
}

void mp_reaper_note_map(struct mp_reaper *reaper, struct mp_space *space)
{
    if (!space->map_limit) /* it may have inherited any number */
        space->map_limit = space->maps.count + CHECK_INTERVAL;
    if (space->maps.count < space->map_limit)
        return;
    space->map_limit = SIZE_MAX;
    mp_vec_push(&reaper->crowded, space->pid);
}

/* The text of a process's maps, or NULL. The main thread shows none once it has ended. */
static char *read_maps(uint32_t pid)
{
    MP_AUTOFREE char *directory = mp_format("/proc/%u/task", pid);
    MP_AUTOVEC mp_ids tids = {0};
    mp_list_ids(directory, &tids);
    for (size_t i = 0; i < MP_MIN(tids.count, 2); i++) {
        char *text = mp_read_text("%s/%u/maps", directory, tids.at[i]);
        if (text && *text)
            return text;
        free(text);
    }
    return NULL;
}

static void check_maps(struct mp_space *space)
{
    MP_AUTOFREE char *text = read_maps(space->pid);
    MP_AUTOVEC MP_VEC(struct mp_range) mapped = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t start = strtoull(line, &line, 16);
        if (*line == '-')
            mp_vec_push(&mapped, {start, strtoull(line + 1, NULL, 16)});
    }
    if (mapped.count)
        mp_space_prune(space, mapped.at, mapped.count);
    size_t present = 0;
    mp_vec_each (slot, &space->maps)
        present += !slot->map->missing;
    space->map_limit = space->maps.count + MP_MAX(present, CHECK_INTERVAL);
}

bool mp_reaper_step(struct mp_reaper *reaper)
{
    struct mp_machine *machine = reaper->machine;
    mp_vec_each (pid, &reaper->crowded) {
        struct mp_process *process = mp_table_find_word(&machine->processes, *pid);
        if (process && process->space->map_limit == SIZE_MAX)
            check_maps(process->space);
    }
    reaper->crowded.count = 0;

    if (machine->serials - reaper->swept_at < MP_MAX(reaper->survivors, SWEEP_INTERVAL))
        return false;
    reaper->swept_at = machine->serials;
    reaper->survivors = 0;
    MP_AUTO(mp_table_deinit) struct mp_table in_use = MP_TABLE(uint64_t, 1);
    sweep_threads(reaper, &in_use);
    sweep_processes(reaper, &in_use);
    return true;
}

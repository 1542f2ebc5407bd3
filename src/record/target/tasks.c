#include "record/target/tasks.h"

struct thread {
    uint64_t tid;
    uint64_t started_at;
    uint32_t pid;
};

struct process {
    uint64_t pid;
    size_t threads;
};

void mp_tasks_init(struct mp_tasks *tasks, const struct mp_target *target,
                   bool sees_other_processes)
{
    *tasks = (struct mp_tasks){.target = target,
                               .sees_other_processes = sees_other_processes,
                               .threads = MP_TABLE(struct thread, 1),
                               .processes = MP_TABLE(struct process, 1)};
}

void mp_tasks_deinit(struct mp_tasks *tasks)
{
    mp_table_deinit(&tasks->threads);
    mp_table_deinit(&tasks->processes);
}

void mp_tasks_end_thread(struct mp_tasks *tasks, uint32_t tid, uint64_t time)
{
    struct thread *thread = mp_table_find_word(&tasks->threads, tid);
    if (!thread)
        return;
    if (time > thread->started_at)
        tasks->ended_time += time - thread->started_at;
    struct process *process = mp_table_get(&tasks->processes, MP_KEY(thread->pid));
    if (!--process->threads)
        mp_table_remove(&tasks->processes, process);
    mp_table_remove(&tasks->threads, thread);
}

static void start_thread(struct mp_tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time)
{
    mp_tasks_end_thread(tasks, tid, time);
    *(struct thread *)mp_table_insert(&tasks->threads, MP_KEY(tid)) =
        (struct thread){tid, time, pid};
    ((struct process *)mp_table_get(&tasks->processes, MP_KEY(pid)))->threads++;
}

/* Ends the threads that a process still has. Tells whether it had any. */
static bool end_process(struct mp_tasks *tasks, uint32_t pid, uint64_t time)
{
    const bool known = mp_table_find_word(&tasks->processes, pid);
    mp_tasks_end_thread(tasks, pid, time);
    for (size_t i = tasks->threads.count; mp_table_find_word(&tasks->processes, pid) && i-- > 0;) {
        const struct thread *thread = mp_table_at(&tasks->threads, i);
        if (thread->pid == pid)
            mp_tasks_end_thread(tasks, (uint32_t)thread->tid, time);
    }
    return known;
}

/* If a new task has the id of one that seems alive, then the record of that one's end was lost. */
static void end_namesake(struct mp_tasks *tasks, const struct mp_record *fork)
{
    mp_tasks_end_thread(tasks, fork->task.tid, fork->time);
    end_process(tasks, fork->task.tid, fork->time);
}

void mp_tasks_start(struct mp_tasks *tasks, uint64_t time)
{
    mp_vec_each (pid, &tasks->target->pids) {
        MP_AUTOFREE char *directory = mp_format("/proc/%u/task", *pid);
        MP_AUTOVEC mp_ids tids = {0};
        mp_list_ids(directory, &tids);
        mp_vec_each (tid, &tids)
            start_thread(tasks, *pid, *tid, time);
    }
    mp_vec_each (tid, &tasks->target->tids)
        start_thread(tasks, mp_process_of(*tid), *tid, time);
}

void mp_tasks_apply(struct mp_tasks *tasks, const struct mp_record *record)
{
    const struct mp_task *task = &record->task;
    switch (record->kind) {
    case MP_RECORD_FORK:
        end_namesake(tasks, record);
        start_thread(tasks, task->pid, task->tid, record->time);
        break;
    case MP_RECORD_EXEC:
        /* Whichever thread called it is now the only one, and its tid is the pid. */
        if (end_process(tasks, task->pid, record->time))
            start_thread(tasks, task->pid, task->tid, record->time);
        break;
    case MP_RECORD_EXIT: mp_tasks_end_thread(tasks, task->tid, record->time); break;
    default: break;
    }
}

bool mp_tasks_is_alive(const struct mp_tasks *tasks, uint32_t tid)
{
    return mp_table_find_word(&tasks->threads, tid);
}

bool mp_tasks_admit(struct mp_tasks *tasks, const struct mp_record *record)
{
    if (!tasks->sees_other_processes || tasks->target->whole_cpus)
        return true;
    switch (record->kind) {
    case MP_RECORD_SAMPLE: return mp_tasks_is_alive(tasks, record->sample.tid);
    case MP_RECORD_MMAP:
        return record->mapping.pid == UINT32_MAX || /* the kernel's */
               mp_table_find(&tasks->processes, MP_KEY(record->mapping.pid));
    case MP_RECORD_FORK:
        if (tasks->target->pids.count && mp_tasks_is_alive(tasks, record->task.parent_tid))
            return true;
        /* A thread of the target may have started while the target's threads were being listed. */
        if (!mp_table_find_word(&tasks->processes, record->task.parent_pid))
            end_namesake(tasks, record);
        return false;
    case MP_RECORD_COMM:
    case MP_RECORD_EXEC:
    case MP_RECORD_EXIT: return mp_table_find(&tasks->processes, MP_KEY(record->task.pid));
    default: return true;
    }
}

uint64_t mp_tasks_finish(struct mp_tasks *tasks, uint64_t time)
{
    while (tasks->threads.count) {
        const struct thread *last = mp_table_at(&tasks->threads, tasks->threads.count - 1);
        mp_tasks_end_thread(tasks, (uint32_t)last->tid, time);
    }
    return tasks->ended_time;
}

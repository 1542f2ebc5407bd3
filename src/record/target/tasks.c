#include "record/target/tasks.h"

struct thread {
    uint64_t tid;
    uint64_t started_at; /* 0 once it has ended */
};

void mp_tasks_init(struct mp_tasks *tasks, const struct mp_target *target,
                   bool sees_other_processes)
{
    *tasks = (struct mp_tasks){.target = target,
                               .sees_other_processes = sees_other_processes,
                               .threads = MP_TABLE(struct thread, 1),
                               .processes = MP_TABLE(uint64_t, 1)};
}

void mp_tasks_deinit(struct mp_tasks *tasks)
{
    mp_table_deinit(&tasks->threads);
    mp_table_deinit(&tasks->processes);
}

void mp_tasks_start(struct mp_tasks *tasks, uint64_t time)
{
    MP_AUTOVEC mp_ids tids = {0};
    mp_target_threads(tasks->target, &tids);
    mp_vec_each (tid, &tids) {
        mp_tasks_set_alive(tasks, *tid, time, true);
        if (tasks->sees_other_processes)
            mp_table_get(&tasks->processes, MP_KEY(mp_process_of(*tid)));
    }
}

static void end_thread(struct mp_tasks *tasks, struct thread *thread, uint64_t time)
{
    if (thread->started_at && time > thread->started_at)
        tasks->ended_time += time - thread->started_at;
    thread->started_at = 0;
}

void mp_tasks_set_alive(struct mp_tasks *tasks, uint32_t tid, uint64_t time, bool alive)
{
    struct thread *thread = mp_table_get(&tasks->threads, MP_KEY(tid));
    end_thread(tasks, thread, time);
    if (alive)
        thread->started_at = time;
}

bool mp_tasks_is_alive(const struct mp_tasks *tasks, uint32_t tid)
{
    const struct thread *thread = mp_table_find(&tasks->threads, MP_KEY(tid));
    return thread && thread->started_at;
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
        if (!tasks->target->pids.count || !mp_tasks_is_alive(tasks, record->task.parent_tid))
            return false;
        mp_table_get(&tasks->processes, MP_KEY(record->task.pid));
        return true;
    case MP_RECORD_COMM:
    case MP_RECORD_EXEC:
    case MP_RECORD_EXIT: return mp_table_find(&tasks->processes, MP_KEY(record->task.pid));
    default: return true;
    }
}

uint64_t mp_tasks_finish(struct mp_tasks *tasks, uint64_t time)
{
    mp_table_each (struct thread, thread, &tasks->threads)
        end_thread(tasks, thread, time);
    return tasks->ended_time;
}

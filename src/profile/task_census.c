#include "profile/task_census.h"

#include "base/clock.h"

/* No program runs to its end this soon after its exec. */
#define AT_ONCE (50 * MP_US)

struct exec {
    uint64_t tid, time;
    enum { SETTLED, NOTHING_MAPPED, DETACHED } state;
    char name[16];
};

void mp_task_census_init(struct mp_task_census *census, const struct mp_recording *recording)
{
    *census = (struct mp_task_census){.execs = MP_TABLE(struct exec, 1)};
    mp_vec_each (event, &recording->header->events.list)
        census->sees_mappings |= event->attr.mmap || event->attr.mmap2;
}

void mp_task_census_deinit(struct mp_task_census *census)
{
    mp_table_deinit(&census->execs);
}

void mp_task_census_add(struct mp_task_census *census, const struct mp_record *record,
                        struct mp_task_totals *totals)
{
    struct exec *exec;
    switch (record->kind) {
    case MP_RECORD_EXEC:
        if (!census->sees_mappings || !record->time)
            break;
        exec = mp_table_get(&census->execs, MP_KEY(record->task.tid));
        exec->state = NOTHING_MAPPED;
        exec->time = record->time;
        snprintf(exec->name, sizeof(exec->name), "%s", record->task.name);
        break;
    case MP_RECORD_MMAP:
        exec = mp_table_find(&census->execs, MP_KEY(record->mapping.tid));
        if (!exec)
            break;
        /* The events of a whole CPU report the same exit, but go on. */
        totals->detached -= exec->state == DETACHED;
        exec->state = SETTLED;
        break;
    case MP_RECORD_FORK:
        exec = mp_table_find(&census->execs, MP_KEY(record->task.tid));
        if (exec)
            exec->state = SETTLED;
        break;
    case MP_RECORD_EXIT:
        totals->ended++;
        exec = mp_table_find(&census->execs, MP_KEY(record->task.tid));
        if (!exec || exec->state != NOTHING_MAPPED)
            break;
        exec->state = DETACHED;
        totals->detached++;
        census->doubtful += record->time - exec->time > AT_ONCE;
        memcpy(totals->detached_name, exec->name, sizeof(totals->detached_name));
        break;
    default: break;
    }
}

void mp_task_census_allow_for_loss(const struct mp_task_census *census,
                                   struct mp_task_totals *totals)
{
    if (census->doubtful)
        totals->detached = 0;
}

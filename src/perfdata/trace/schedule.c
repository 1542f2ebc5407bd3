#include "perfdata/trace/schedule.h"

#include "topology/cpuset.h"

/* Of one CPU, in a schedule that forgets. A CPU may never be asked about. */
enum { MAX_TURNS = 1 << 15 };

/* A period during which one thread ran on a CPU. */
struct turn {
    uint64_t since;
    struct mp_who thread;
};

struct mp_turns {
    MP_VEC(struct turn) list;
    size_t current;
    uint64_t left_at; /* when the last thread left, if none has come since */
};

struct process_of {
    uint64_t tid;
    uint32_t pid;
};

void mp_schedule_deinit(struct mp_schedule *schedule)
{
    mp_vec_each (turns, &schedule->cpus)
        mp_vec_deinit(&turns->list);
    mp_vec_deinit(&schedule->cpus);
    mp_table_deinit(&schedule->processes);
}

static void add_thread(struct mp_schedule *schedule, uint32_t pid, uint32_t tid)
{
    if (!schedule->processes.key_words)
        schedule->processes = MP_TABLE(struct process_of, 1);
    if (pid != MP_NO_TASK)
        ((struct process_of *)mp_table_get(&schedule->processes, MP_KEY(tid)))->pid = pid;
}

static struct mp_turns *turns_of(struct mp_schedule *schedule, uint32_t cpu)
{
    while (schedule->cpus.count <= cpu)
        mp_vec_push(&schedule->cpus, {0});
    return &schedule->cpus.at[cpu];
}

/*
 * Tracing stops just after the record that switches a thread out, and starts just before the record
 * that switches the next one in. So the turn begins halfway between the two.
 */
static void add_turn(struct mp_schedule *schedule, struct mp_turns *turns, struct turn turn)
{
    add_thread(schedule, turn.thread.pid, turn.thread.tid);
    if (turns->left_at && turns->left_at < turn.since)
        turn.since -= (turn.since - turns->left_at) / 2;
    turns->left_at = 0;
    if (turns->list.count && turns->list.at[turns->list.count - 1].thread.tid == turn.thread.tid)
        return;
    if (schedule->forgets && turns->list.count == MAX_TURNS)
        turns->current = MP_MAX(turns->current, MAX_TURNS / 2 + 1);
    if (schedule->forgets && turns->current > turns->list.count / 2) {
        turns->list.count -= turns->current;
        memmove(turns->list.at, turns->list.at + turns->current, turns->list.count * sizeof(turn));
        turns->current = 0;
    }
    mp_vec_push(&turns->list, turn);
}

void mp_schedule_apply(struct mp_schedule *schedule, const struct mp_record *record)
{
    struct mp_cursor body = record->body;
    bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    if (record->kind == MP_RECORD_COMM || record->kind == MP_RECORD_EXEC ||
        record->kind == MP_RECORD_FORK)
        add_thread(schedule, record->task.pid, record->task.tid);
    if (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE &&
        record->type != PERF_RECORD_ITRACE_START && record->kind != MP_RECORD_EXIT)
        return;
    struct mp_trailer trailer = mp_record_trailer(record);
    struct turn turn = {record->time, {trailer.pid, trailer.tid}};
    if (trailer.cpu >= MP_MAX_CPUS)
        return;
    struct mp_turns *turns = turns_of(schedule, trailer.cpu);
    if (record->kind == MP_RECORD_EXIT || (record->type == PERF_RECORD_SWITCH && out)) {
        turns->left_at = record->time;
        return;
    }
    if (record->type == PERF_RECORD_ITRACE_START || out) { /* their bodies name the next thread */
        turn.thread.pid = mp_u32(&body);
        turn.thread.tid = mp_u32(&body);
    }
    if (!body.failed)
        add_turn(schedule, turns, turn);
}

void mp_schedule_forget_thread(struct mp_schedule *schedule, uint32_t tid)
{
    mp_table_remove(&schedule->processes, mp_table_find_word(&schedule->processes, tid));
}

struct mp_who mp_schedule_find(const struct mp_schedule *schedule, size_t *turn, uint32_t cpu,
                               uint64_t time, uint32_t context, uint32_t owner)
{
    /* The hardware gives a thread id of the initial pid namespace, which may be unknown here. */
    const struct process_of *known =
        context ? mp_table_find_word(&schedule->processes, context) : NULL;
    if (known)
        return (struct mp_who){known->pid, context};
    const struct mp_turns *turns = cpu < schedule->cpus.count ? &schedule->cpus.at[cpu] : NULL;
    if (turns && turns->list.count) {
        while (*turn + 1 < turns->list.count && turns->list.at[*turn + 1].since <= time)
            ++*turn;
        return turns->list.at[*turn].thread;
    }
    uint32_t tid = context ? context : owner;
    known = mp_table_find_word(&schedule->processes, tid);
    return (struct mp_who){known ? known->pid : tid, tid};
}

struct mp_who mp_schedule_who(struct mp_schedule *schedule, uint32_t cpu, uint64_t time,
                              uint32_t context, uint32_t owner)
{
    size_t unused = 0,
           *turn = cpu < schedule->cpus.count ? &schedule->cpus.at[cpu].current : &unused;
    return mp_schedule_find(schedule, turn, cpu, time, context, owner);
}

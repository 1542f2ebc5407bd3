#include "record/probe/stall_groups.h"

#include "perfdata/notes.h"
#include "record/probe/worth.h"

enum { MAX_GROUPS = 8192 };

/* The stalled samples of one thread in one routine, and the stores that may be behind them. */
struct stall_group {
    uint64_t life, routine;
    uint64_t samples, sampled_at;
    size_t suspect_count; /* of all time; beyond the array's size, new ones replace the oldest */
    uint64_t suspects[MP_MAX_FORESEEN];
};

void mp_stall_groups_init(struct mp_stall_groups *stalls)
{
    *stalls = (struct mp_stall_groups){.groups = MP_TABLE(struct stall_group, 2)};
}

void mp_stall_groups_deinit(struct mp_stall_groups *stalls)
{
    mp_table_deinit(&stalls->groups);
}

static uint64_t worth_of_group(const void *entry, void *machine)
{
    const struct stall_group *group = entry;
    return mp_machine_has_life(machine, group->life)
               ? mp_worth(group->sampled_at, group->samples, group->suspect_count)
               : 0;
}

static void add_suspect(struct stall_group *group, const struct mp_sample *sample, uint64_t ip,
                        uint64_t address, mp_bytes *out)
{
    for (size_t i = 0; i < MP_MIN(group->suspect_count, MP_MAX_FORESEEN); i++)
        if (group->suspects[i] == address)
            return;
    group->suspects[group->suspect_count++ % MP_MAX_FORESEEN] = address;
    struct mp_suspect note = {sample->pid, sample->tid, sample->extra.routine, ip, address};
    mp_note_write(out, MP_NOTE_SUSPECT, sample->time, &note, sizeof(note));
}

/* Looking ahead costs several samples' worth of time, so each group does it ever more rarely. */
static bool is_due(const struct stall_group *group)
{
    uint64_t count = group->samples;
    return count == 3 || count == 12 || count == 48 || count % 192 == 0;
}

uint64_t mp_stall_groups_add(struct mp_stall_groups *stalls, const struct mp_sample *sample,
                             const struct mp_stopped_thread *stopped, uint64_t all_samples,
                             mp_bytes *out)
{
    mp_table_trim(&stalls->groups, &stalls->limit, MAX_GROUPS, worth_of_group, stopped->machine);
    struct stall_group *group =
        mp_table_get(&stalls->groups, MP_KEY(stopped->life, sample->extra.routine));
    group->sampled_at = sample->time;
    group->samples++;
    struct mp_foreseen foreseen = {0};
    if (is_due(group) && stalls->look_aheads < 16 + all_samples / 64) {
        stalls->look_aheads++;
        mp_stopped_thread_look_ahead(stopped, &foreseen);
    }
    for (size_t i = 0; i < foreseen.count; i++)
        add_suspect(group, sample, foreseen.at[i].ip, foreseen.at[i].address, out);
    if (!group->suspect_count)
        return 0;
    return group->suspects[group->samples % MP_MIN(group->suspect_count, MP_MAX_FORESEEN)];
}

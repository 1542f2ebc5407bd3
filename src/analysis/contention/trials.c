#include "analysis/contention/trials.h"

#include "mem/constants.h"

void mp_trials_init(struct mp_trials *trials)
{
    *trials = (struct mp_trials){.histories = MP_TABLE(struct mp_counter, 1)};
}

void mp_trials_deinit(struct mp_trials *trials)
{
    mp_vec_deinit(&trials->experiments);
    mp_vec_deinit(&trials->list);
    mp_table_deinit(&trials->histories);
    mp_arena_deinit(&trials->arena);
}

/* A thread without a rival has nothing to gain. The recorder starts experiments by this rule. */
void mp_trials_add_sample(struct mp_trials *trials, const struct mp_step *step)
{
    const struct mp_sample *sample = step->sample;
    if (trials->last[0].cpu != sample->cpu)
        trials->last[1] = trials->last[0];
    trials->last[0] = (struct mp_sighting){sample->time, sample->tid, sample->cpu};
    const struct mp_sighting *other = &trials->last[1];
    if (other->tid && other->tid != sample->tid &&
        other->time + mp_busy_window(sample->period) >= sample->time)
        trials->pending += (double)step->weight;
}

static void add_experiment(struct mp_trials *trials, struct mp_cursor body)
{
    struct mp_experiment note;
    mp_note_take_words(&body, &note, sizeof(note));
    trials->outcomes[MP_MIN(note.outcome, MP_EXPERIMENT_NO_MEANS)]++;
    trials->length += note.length;
    /* Its samples are not in the file, and their absence is no sign that the threads stopped. */
    mp_array_each (last, trials->last, MP_COUNT(trials->last))
        last->time += note.length;
    if (note.outcome != MP_EXPERIMENT_RAN)
        return;
    if (trials->experiments.count) {
        trials->pending /= 2;
        mp_trials_finish(trials);
    }
    mp_vec_push(&trials->experiments, {trials->pending});
    trials->pending = 0;
}

static void add_trial(struct mp_trials *trials, struct mp_resolver *resolver, struct mp_cursor body)
{
    MP_AUTOFREE struct mp_trial *trial = mp_zalloc(1, sizeof(*trial));
    if (!trials->experiments.count || !mp_trial_parse(body, trial) ||
        (double)trial->head.rival_absent / 1e6 > MP_RIVAL_ABSENCE)
        return;
    mp_array_each (sample, trial->samples, trial->sample_count)
        sample->window = MP_MIN(sample->window, MP_ALONE);
    struct mp_kept_trial kept = {
        trial->head,
        (uint32_t)trials->experiments.count - 1,
        (uint32_t)trial->sample_count,
        (uint32_t)trial->counter_count,
        mp_arena_alloc(&trials->arena, (trial->sample_count + 1) * sizeof(*kept.samples)),
        mp_arena_alloc(&trials->arena, (trial->counter_count + 1) * sizeof(*kept.counters)),
        mp_trial_samples_in(trial, MP_TOGETHER),
        mp_trial_samples_in(trial, MP_ALONE),
        mp_trial_steps(trial)};
    struct mp_space *space =
        mp_machine_thread(&resolver->machine, (uint32_t)kept.head.pid, (uint32_t)kept.head.tid)
            ->space;
    for (size_t i = 0; i < trial->sample_count; i++) {
        const struct mp_trial_sample *sample = &trial->samples[i];
        const uint32_t site = mp_site_find(&resolver->sites, space, sample->ip);
        kept.samples[i] = (struct mp_kept_sample){
            sample->addr ? mp_resolver_locate(resolver, space, sample->addr) : 0,
            site,
            (uint32_t)sample->routine,
            (uint32_t)sample->time,
            (uint8_t)sample->window,
            sample->flags & MP_ACCESS_STALL,
            mp_site_surroundings(&resolver->sites, site)->spins};
    }
    for (size_t i = 0; i < trial->counter_count; i++) {
        kept.counters[i] = trial->counters[i];
        *(struct mp_counter *)mp_table_get(&trials->histories, &kept.counters[i].key) =
            kept.counters[i];
    }
    mp_vec_push(&trials->list, kept);
}

void mp_trials_add_note(struct mp_trials *trials, struct mp_resolver *resolver,
                        const struct mp_record *note)
{
    if (note->note == MP_NOTE_EXPERIMENT)
        add_experiment(trials, note->body);
    else if (note->note == MP_NOTE_TRIAL)
        add_trial(trials, resolver, note->body);
}

void mp_trials_finish(struct mp_trials *trials)
{
    if (trials->experiments.count)
        trials->experiments.at[trials->experiments.count - 1].weight += trials->pending;
}

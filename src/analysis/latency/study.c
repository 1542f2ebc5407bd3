#include "analysis/latency/study.h"

void mp_study_deinit(struct mp_study *study)
{
    mp_vec_deinit(&study->walks);
    mp_vec_deinit(&study->accesses);
    mp_vec_deinit(&study->addresses);
    mp_vec_deinit(&study->own);
    mp_vec_deinit(&study->pieces);
}

static int by_time(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_timed_access *)left)->time,
                      ((const struct mp_timed_access *)right)->time);
}

/* If the host stalls a virtual CPU, both timers expire and sample the same access twice. */
static bool is_echo(const struct mp_kept_sample *before, const struct mp_kept_sample *kept)
{
    return kept->access.address == before->access.address &&
           kept->time - before->time < MP_SAME_ACCESS;
}

/* Threads often take a part of the data each, and each has caches of its own. */
static void gather_samples(struct mp_study *study)
{
    const struct mp_kept_sample *typical = study->out->sample;
    for (int any_thread = 0; any_thread < 2 && study->accesses.count < MP_ENOUGH_ADDRESSES;
         any_thread++) {
        study->accesses.count = study->own.count = 0;
        mp_vec_each (site, &study->stream->sites) {
            mp_vec_each (kept, &(*site)->kept) {
                if (!kept->exact || kept->pid != typical->pid ||
                    (kept->tid != typical->tid && !any_thread) ||
                    (kept > (*site)->kept.at && is_echo(kept - 1, kept)))
                    continue;
                mp_vec_push(&study->accesses,
                            {kept->access.address, kept->time, (*site)->site, kept->weight});
                if (*site == study->out->site)
                    mp_vec_push(&study->own, kept->access.address);
            }
        }
    }
    mp_vec_sort(&study->accesses, by_time);
    mp_vec_each (access, &study->accesses)
        mp_vec_push(&study->addresses, access->address);
}

/* An instruction may serve other callers and other data, so a walk must lie among its samples. */
static void gather_walks(struct mp_study *study, const struct mp_site_walks *all)
{
    uint64_t low = UINT64_MAX, high = 0;
    size_t exact = 0;
    mp_vec_each (kept, &study->out->site->kept) {
        low = MP_MIN(low, kept->access.address);
        high = MP_MAX(high, kept->access.address);
        exact += kept->exact;
    }
    const __auto_type kept = &study->out->site->kept;
    study->outdated = all && all->latest < kept->at[kept->count / 3].time;
    const uint64_t margin = (high - low) / 4 + 4096;
    mp_array_each (walk, all ? all->walks.at : NULL, all->walks.count)
        if (walk->head.pid == study->out->sample->pid &&
            (exact < MP_ENOUGH_ADDRESSES / 2 ||
             walk->head.addresses[0] - low + margin <= high - low + 2 * margin))
            mp_vec_push(&study->walks, walk);
}

/* A walk's addresses are one draw each only if they are far apart. */
static void add_walk_addresses(struct mp_study *study)
{
    const struct mp_stream_facts *facts = &study->out->facts;
    const bool few = study->addresses.count < MP_ENOUGH_ADDRESSES;
    mp_vec_each (walk, &study->walks) {
        const uint64_t *at = (*walk)->head.addresses;
        mp_vec_push(&study->own, at[0]);
        const size_t count = facts->steps.gait == MP_GAIT_STEADY ? 1 : (*walk)->head.count;
        for (size_t i = 0; i < count && few; i++)
            if (!i || mp_step_length(at[i] - at[i - 1]) > facts->steps.run)
                mp_vec_push(&study->addresses, at[i]);
    }
}

/* The same goes for those of a burst, which its instruction's samples have borrowed in turn. */
static void add_borrowed_addresses(struct mp_study *study)
{
    const uint64_t near = MP_WALK_ADDRESSES * MP_MAX(study->out->facts.steps.stride, 1);
    uint64_t last = 0;
    mp_vec_each (kept, &study->out->site->kept) {
        const uint64_t address = kept->access.address;
        if (!kept->borrowed || kept->pid != study->out->sample->pid ||
            mp_step_length(address - last) <= near)
            continue;
        mp_vec_push(&study->addresses, address);
        mp_vec_push(&study->own, address);
        last = address;
    }
}

void mp_study_gather(struct mp_study *study, const struct mp_site_walks *walks)
{
    gather_samples(study);
    gather_walks(study, walks);
}

void mp_study_add_addresses(struct mp_study *study)
{
    if (study->addresses.count < MP_ENOUGH_ADDRESSES &&
        study->out->facts.steps.gait == MP_GAIT_STEADY)
        add_borrowed_addresses(study);
    add_walk_addresses(study);
}

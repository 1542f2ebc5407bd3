#include "analysis/contention/owners.h"

/* The bug that weighs most on a line, an instruction or a routine. */
struct claim {
    uint64_t key;
    uint32_t bug;
    double weight;
};

struct claims {
    struct mp_table lines, sites, routines, stalls;
    struct mp_table stores; /* the bugs and threads, where the thread has a plain store */
    uint64_t line_size;
    uint32_t none;
};

static void add_claim(struct mp_table *table, uint64_t key, uint32_t bug, double weight)
{
    struct claim *claim = mp_table_get(table, &key);
    if (weight + 1 > claim->weight)
        *claim = (struct claim){key, bug, weight + 1};
}

static uint32_t claimant(const struct claims *claims, const struct mp_table *table, uint64_t key)
{
    const struct claim *claim = mp_table_find_word(table, key);
    return claim ? claim->bug : claims->none;
}

static void add_claims(struct claims *claims, const struct mp_bug *bug, uint32_t index)
{
    mp_vec_each (member, &bug->lines) {
        const struct mp_case *line = *member;
        add_claim(&claims->lines, line->location, index, bug->cost);
        mp_array_each (sum, line->sums, line->sum_count) {
            add_claim(&claims->sites, sum->site, index, bug->cost);
            /* An atomic takes its stall itself. */
            if (sum->op & MP_OP_STORE && !sum->locked)
                mp_table_get(&claims->stores, MP_KEY(index, sum->tid));
            if (sum->routine)
                add_claim(&claims->routines, sum->routine, index, bug->cost);
        }
    }
}

static void add_stall_claims(struct claims *claims, const struct mp_evidence *evidence,
                             const struct mp_bugs *bugs)
{
    mp_table_each (const struct mp_stall_link, link, &evidence->stall_links) {
        const struct mp_case *line = &evidence->cases.at[link->candidate - 1];
        const uint32_t bug = claimant(claims, &claims->lines, line->location);
        if (bug != claims->none)
            add_claim(&claims->stalls, link->routine, bug, bugs->list.at[bug].cost);
    }
}

static uint32_t direct_owner(const struct claims *claims, const struct mp_kept_sample *sample)
{
    const uint32_t bug = claimant(claims, &claims->lines, sample->location & -claims->line_size);
    return bug != claims->none ? bug : claimant(claims, &claims->sites, sample->site);
}

/* The other samples are dealt out among the bugs that the thread was seen at, beside its rivals. */
static void own_trial(const struct claims *claims, const struct mp_kept_trial *trial,
                      struct mp_owner *owners)
{
    uint32_t seen[MP_TRIAL_SAMPLES], count = 0;
    for (size_t i = 0; i < trial->sample_count; i++) {
        const uint32_t bug = direct_owner(claims, &trial->samples[i]);
        owners[i] = (struct mp_owner){bug, bug == claims->none ? MP_BESIDE_BUG : MP_ON_BUG};
        if (owners[i].tie == MP_ON_BUG && mp_is_together(trial->samples[i].window))
            seen[count++] = bug;
    }
    for (size_t i = 0; i < trial->sample_count; i++) {
        const struct mp_kept_sample *sample = &trial->samples[i];
        if (owners[i].tie == MP_ON_BUG)
            continue;
        const uint32_t behind = claimant(claims, &claims->stalls, sample->routine);
        owners[i].bug = count                    ? seen[i % count]
                        : behind != claims->none ? behind
                                                 : claimant(claims, &claims->routines, sample->routine);
        /* A load of other data waits for that data. Anything else may wait for the store buffer. */
        if ((sample->stall || !sample->location) &&
            mp_table_find(&claims->stores, MP_KEY(owners[i].bug, trial->head.tid)))
            owners[i].tie = MP_BEHIND_BUG;
    }
}

struct mp_owner *mp_find_owners(const struct mp_evidence *evidence, const struct mp_bugs *bugs)
{
    const struct mp_table empty = MP_TABLE(struct claim, 1);
    struct claims claims = {empty, empty, empty, empty, MP_TABLE(uint64_t[2], 2), evidence->line_size,
                            (uint32_t)bugs->list.count};
    for (uint32_t i = 0; i < claims.none; i++)
        add_claims(&claims, &bugs->list.at[i], i);
    add_stall_claims(&claims, evidence, bugs);
    MP_VEC(struct mp_owner) owners = {0};
    mp_vec_each (trial, &evidence->trials.list)
        own_trial(&claims, trial, mp_vec_extend(&owners, trial->sample_count));
    mp_table_deinit(&claims.lines);
    mp_table_deinit(&claims.sites);
    mp_table_deinit(&claims.routines);
    mp_table_deinit(&claims.stalls);
    mp_table_deinit(&claims.stores);
    return owners.at;
}

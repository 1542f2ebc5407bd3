#include "analysis/contention/accounts.h"

struct ledger {
    const struct mp_trials *trials;
    struct mp_paces paces;
    struct mp_owner *owners;
    double *step_weights; /* for each experiment, what one of its steps together stands for */
    struct mp_accounts accounts;
    size_t replicate; /* the one at hand */
};

static double count_bits(uint64_t mask)
{
    return __builtin_popcountll(mask);
}

static bool is_kept(const struct ledger *ledger, size_t experiment)
{
    return experiment % ledger->accounts.groups + 1 != ledger->replicate;
}

static void weigh_steps(struct ledger *ledger)
{
    const struct mp_trials *trials = ledger->trials;
    double *weights = ledger->step_weights = mp_zalloc(trials->experiments.count, sizeof(*weights));
    for (size_t i = 0; i < trials->list.count; i++)
        weights[trials->list.at[i].experiment] +=
            count_bits(trials->list.at[i].steps & trials->list.at[i].together);
    for (size_t i = 0; i < trials->experiments.count; i++)
        weights[i] = weights[i] > 0 ? trials->experiments.at[i].weight / weights[i] : 0;
}

/* What the counted steps of a trial stand for. */
static double counted_weight(const struct ledger *ledger, size_t index)
{
    const struct mp_kept_trial *trial = &ledger->trials->list.at[index];
    return ledger->step_weights[trial->experiment] *
           count_bits(ledger->paces.at[index].counted & trial->together);
}

/* One window's pace is rough, and dividing by it would overstate. So each phase gets a mean. */
static double *pool_paces(const struct ledger *ledger)
{
    double *paces = mp_zalloc(ledger->paces.phases, sizeof(*paces));
    MP_AUTOFREE double *weights = mp_zalloc(ledger->paces.phases, sizeof(*weights));
    for (size_t i = 0; i < ledger->trials->list.count; i++) {
        const struct mp_pace *pace = &ledger->paces.at[i];
        if (pace->state != MP_PACE_KNOWN || !is_kept(ledger, ledger->trials->list.at[i].experiment))
            continue;
        paces[pace->phase] += counted_weight(ledger, i) * pace->alone;
        weights[pace->phase] += counted_weight(ledger, i);
    }
    for (size_t i = 0; i < ledger->paces.phases; i++)
        paces[i] = weights[i] > 0 ? paces[i] / weights[i] : 0;
    return paces;
}

static void add_excess(struct ledger *ledger, struct mp_owner owner, uint32_t site, double excess)
{
    mp_account_in(&ledger->accounts, ledger->replicate, owner.bug)->excess[owner.tie] += excess;
    if (!ledger->replicate && owner.tie != MP_ON_BUG)
        ((struct mp_site_excess *)mp_table_get(&ledger->accounts.sites, MP_KEY(owner.bug, site)))
            ->excess += excess;
}

/*
 * The samples together count for the time that the work took. The samples alone count against it,
 * for the time that the same work takes alone. While our interrupts held up its rivals the thread
 * ran as if alone, which hid that part of the difference.
 */
static void add_trial(struct ledger *ledger, size_t index, const struct mp_owner *owners,
                      double pace_alone)
{
    const struct mp_kept_trial *trial = &ledger->trials->list.at[index];
    const struct mp_pace *pace = &ledger->paces.at[index];
    const uint64_t together = trial->together & trial->steps,
                   counted = pace_alone > 0 ? pace->counted : 0, alone = trial->alone & counted;
    const double weight = ledger->step_weights[trial->experiment],
                 present = 1 - (double)trial->head.rival_absent / 1e6;
    /* A thread that is far faster beside its rivals was at other work then. */
    const double left = counted ? MP_MIN(pace->together / pace_alone, MP_PHASE_RATIO) : 0;
    for (size_t i = 0; i < trial->sample_count; i++) {
        const struct mp_kept_sample *sample = &trial->samples[i];
        if (alone >> i & 1)
            add_excess(ledger, owners[i], sample->site,
                       -counted_weight(ledger, index) * left / count_bits(alone) / present);
        if (!(together >> i & 1))
            continue;
        struct mp_account *account =
            mp_account_in(&ledger->accounts, ledger->replicate, owners[i].bug);
        const bool on_bug = owners[i].tie == MP_ON_BUG;
        const enum mp_pace_state state = counted >> i & 1                ? MP_PACE_KNOWN
                                         : pace->state == MP_PACE_WAITED ? MP_PACE_WAITED
                                                                         : MP_PACE_UNSEEN;
        account->by_state[state] += weight * (on_bug ? 1 : MP_FAINT_PRESENCE);
        account->presence += on_bug ? weight / present : 0;
        account->spinning += sample->spins ? weight : 0;
        account->all += weight;
        if (state == MP_PACE_KNOWN)
            add_excess(ledger, owners[i], sample->site, weight / present);
    }
}

double mp_account_part(const struct mp_account *account, enum mp_pace_state state)
{
    double sum = 0;
    for (size_t i = 0; i < MP_PACE_STATES; i++)
        sum += account->by_state[i];
    return sum > 0 ? account->by_state[state] / sum : 0;
}

/* The time of other experiments, and that in which no work was counted, is taken to be alike. */
static void extend_to_run(const struct ledger *ledger)
{
    double kept = 0, all = 0;
    for (size_t i = 0; i < ledger->trials->experiments.count; i++) {
        const double weight = ledger->trials->experiments.at[i].weight;
        kept += is_kept(ledger, i) && ledger->step_weights[i] > 0 ? weight : 0;
        all += weight;
    }
    for (size_t i = 0; i < ledger->accounts.count && kept > 0; i++) {
        struct mp_account *account = mp_account_in(&ledger->accounts, ledger->replicate, i);
        const double known = mp_account_part(account, MP_PACE_KNOWN);
        for (size_t tie = 0; tie < MP_TIES; tie++)
            account->excess[tie] *= known > 0 ? all / kept / known : 0;
        account->presence *= all / kept;
    }
}

static void add_replicate(struct ledger *ledger)
{
    MP_AUTOFREE double *paces = pool_paces(ledger);
    const struct mp_owner *owners = ledger->owners;
    for (size_t i = 0; i < ledger->trials->list.count; i++) {
        const struct mp_pace *pace = &ledger->paces.at[i];
        if (is_kept(ledger, ledger->trials->list.at[i].experiment))
            add_trial(ledger, i, owners, pace->state == MP_PACE_KNOWN ? paces[pace->phase] : 0);
        owners += ledger->trials->list.at[i].sample_count;
    }
    extend_to_run(ledger);
}

struct mp_accounts mp_keep_accounts(const struct mp_evidence *evidence, const struct mp_bugs *bugs)
{
    const size_t count = bugs->list.count + 1,
                 groups = MP_MIN(evidence->trials.experiments.count, MP_GROUPS);
    struct ledger ledger = {
        &evidence->trials, mp_find_paces(&evidence->trials), mp_find_owners(evidence, bugs),
        .accounts = {count, groups, mp_zalloc((groups + 1) * count, sizeof(struct mp_account)),
                     MP_TABLE(struct mp_site_excess, 2)}};
    weigh_steps(&ledger);
    for (; ledger.replicate <= groups; ledger.replicate++)
        add_replicate(&ledger);
    free(ledger.step_weights);
    free(ledger.owners);
    mp_paces_deinit(&ledger.paces);
    return ledger.accounts;
}

void mp_accounts_deinit(struct mp_accounts *accounts)
{
    free(accounts->at);
    mp_table_deinit(&accounts->sites);
}

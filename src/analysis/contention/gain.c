#include "analysis/contention/gain.h"

#include "analysis/contention/owners.h"
#include "analysis/contention/pace.h"

#include <math.h>
#include <stdio.h>

/* The interval comes from leaving out every tenth experiment, in each of ten ways. */
enum { GROUPS = 10, MAX_SLOWDOWNS = 5 };

/* The time of the threads that were at one bug, or at none, in the recording's measure. */
struct account {
    double direct, behind, rest; /* what it took longer than alone: on the bug, and elsewhere */
    double presence;     /* all that was spent on the bug */
    double by_state[MP_PACE_KNOWN + 1]; /* mostly the presence, by what was known of the pace */
    double spinning, all;
};

struct meter {
    const struct mp_trials *trials;
    struct mp_paces paces;
    struct mp_owner *owners;
    double *sample_weights; /* for each experiment, what one of its steps together stands for */
    size_t accounts, groups;
};

struct site_excess {
    uint64_t site;
    double excess;
};

/* What one pass over the trials works with. */
struct tally {
    size_t left_out; /* a group of experiments, or GROUPS for none */
    struct account *accounts;
    const bool *unexplained; /* for each account, whether its rest goes to `sites`; or NULL */
    struct mp_table *sites;
};

static double count_bits(uint64_t mask)
{
    return __builtin_popcountll(mask);
}

static bool is_left_out(const struct meter *meter, const struct tally *tally, size_t trial)
{
    return meter->trials->list.at[trial].experiment % meter->groups == tally->left_out;
}

/* What the counted steps of a trial stand for. */
static double counted_weight(const struct meter *meter, size_t index)
{
    const struct mp_kept_trial *trial = &meter->trials->list.at[index];
    return meter->sample_weights[trial->experiment] *
           count_bits(meter->paces.at[index].counted & mp_trial_mask(trial, false));
}

/* One window's pace is rough, and dividing by it would overstate. So each phase gets a mean. */
static double *pool_paces(const struct meter *meter, const struct tally *tally)
{
    double *paces = mp_zalloc(meter->paces.phases, sizeof(*paces));
    MP_AUTOFREE double *weights = mp_zalloc(meter->paces.phases, sizeof(*weights));
    for (size_t i = 0; i < meter->trials->list.count; i++) {
        const struct mp_pace *pace = &meter->paces.at[i];
        if (pace->state != MP_PACE_KNOWN || is_left_out(meter, tally, i))
            continue;
        paces[pace->phase] += counted_weight(meter, i) * pace->alone;
        weights[pace->phase] += counted_weight(meter, i);
    }
    for (size_t i = 0; i < meter->paces.phases; i++)
        paces[i] = weights[i] > 0 ? paces[i] / weights[i] : 0;
    return paces;
}

static void add_excess(const struct tally *tally, struct mp_owner owner, uint32_t site,
                       double excess)
{
    struct account *account = &tally->accounts[owner.bug];
    *(owner.tie == MP_ON_BUG ? &account->direct : owner.tie == MP_BEHIND_BUG ? &account->behind : &account->rest) += excess;
    if (tally->sites && owner.tie == MP_BESIDE_BUG && tally->unexplained[owner.bug])
        ((struct site_excess *)mp_table_get(tally->sites, MP_KEY(site)))->excess += excess;
}

/*
 * The samples together count for the time that the work took, and the samples alone against it, for
 * the time that the same work takes alone. While our interrupts held up its rivals, the thread ran
 * as if alone, which hid that part of the difference.
 */
static void add_trial(const struct meter *meter, const struct tally *tally, size_t index,
                      const struct mp_owner *owners, double pace_alone)
{
    const struct mp_kept_trial *trial = &meter->trials->list.at[index];
    const struct mp_pace *pace = &meter->paces.at[index];
    const uint64_t together = mp_trial_mask(trial, false) & pace->steps,
                   counted = pace_alone > 0 ? pace->counted : 0,
                   alone = mp_trial_mask(trial, true) & counted;
    const double weight = meter->sample_weights[trial->experiment],
                 present = 1 - MP_MIN((double)trial->head.rival_absent / 1e6, MP_RIVAL_ABSENCE);
    for (size_t i = 0; i < trial->sample_count; i++) {
        const struct mp_kept_sample *sample = &trial->samples[i];
        struct account *account = &tally->accounts[owners[i].bug];
        if (alone >> i & 1)
            add_excess(tally, owners[i], sample->site,
                       -counted_weight(meter, index) * pace->together / pace_alone /
                           count_bits(alone) / present);
        if (!(together >> i & 1))
            continue;
        const enum mp_pace_state state = counted >> i & 1                ? MP_PACE_KNOWN
                                         : pace->state == MP_PACE_WAITED ? MP_PACE_WAITED
                                                                         : MP_PACE_UNSEEN;
        account->by_state[state] += weight * (owners[i].tie != MP_BESIDE_BUG ? 1 : MP_FAINT_PRESENCE);
        account->presence += owners[i].tie != MP_BESIDE_BUG ? weight / present : 0;
        account->spinning += sample->spins ? weight : 0;
        account->all += weight;
        if (state == MP_PACE_KNOWN)
            add_excess(tally, owners[i], sample->site, weight / present);
    }
}

static double all_states(const struct account *account)
{
    const double *states = account->by_state;
    return states[MP_PACE_UNSEEN] + states[MP_PACE_WAITED] + states[MP_PACE_KNOWN];
}

/* The time in which the pace was not known is taken to have been like the rest. */
static void tally_trials(const struct meter *meter, const struct tally *tally)
{
    MP_AUTOFREE double *paces = pool_paces(meter, tally);
    const struct mp_owner *owners = meter->owners;
    for (size_t i = 0; i < meter->trials->list.count; i++) {
        const struct mp_pace *pace = &meter->paces.at[i];
        if (!is_left_out(meter, tally, i))
            add_trial(meter, tally, i, owners, pace->state == MP_PACE_KNOWN ? paces[pace->phase] : 0);
        owners += meter->trials->list.at[i].sample_count;
    }
    double kept = 0, all = 0;
    for (size_t i = 0; i < meter->trials->experiments.count; i++) {
        const double weight = meter->sample_weights[i] > 0 ? meter->trials->experiments.at[i].weight : 0;
        kept += i % meter->groups == tally->left_out ? 0 : weight;
        all += meter->trials->experiments.at[i].weight;
    }
    mp_array_each (account, tally->accounts, meter->accounts) {
        const double known = account->by_state[MP_PACE_KNOWN], scale = kept > 0 ? all / kept : 0;
        account->direct *= known > 0 ? scale * all_states(account) / known : 0;
        account->behind *= known > 0 ? scale * all_states(account) / known : 0;
        account->rest *= known > 0 ? scale * all_states(account) / known : 0;
        account->presence *= scale;
    }
}

/* The accounts of all the trials, and then those without each group in turn. */
struct replicates {
    struct account *at;
    size_t accounts, groups;
};

static struct account *account_in(const struct replicates *all, size_t replicate, size_t index)
{
    return &all->at[replicate * all->accounts + index];
}

static struct replicates replicate(const struct meter *meter)
{
    const struct replicates all = {
        mp_zalloc((meter->groups + 1) * meter->accounts, sizeof(*all.at)), meter->accounts,
        meter->groups};
    for (size_t i = 0; i <= meter->groups; i++)
        tally_trials(meter, &(struct tally){i ? i - 1 : GROUPS, account_in(&all, i, 0)});
    return all;
}

static double rest_margin(const struct replicates *all, size_t index)
{
    double values[GROUPS];
    for (size_t i = 0; i < all->groups; i++)
        values[i] = account_in(all, i + 1, index)->rest;
    return mp_jackknife_margin(values, all->groups);
}

/* A bug cannot save more than the time that was spent on it. */
static double explained(const struct account *account, bool rest_is_unexplained)
{
    return MP_MIN(account->direct + account->behind + (rest_is_unexplained ? 0 : account->rest), account->presence);
}

static struct mp_interval as_share(const double *values, size_t groups, double doubt, double total)
{
    const double estimate = values[0] / total,
                 margin = hypot(hypot(mp_jackknife_margin(values + 1, groups) / total,
                                      doubt * estimate),
                                MP_GAIN_DRIFT * sqrt(fmax(estimate * (1 - estimate), 0)));
    return mp_interval_scale((struct mp_interval){fmax(estimate, 0), fmax(estimate - margin, 0),
                                                  fmax(estimate + margin, 0)},
                             1);
}

static enum mp_gain_state state_of(const struct account *account, double least)
{
    const double *states = account->by_state;
    if (account->spinning > MP_SPINNING * account->all)
        return MP_GAIN_WAITS;
    if (account->all <= least)
        return MP_GAIN_UNMET;
    if (2 * states[MP_PACE_KNOWN] >= all_states(account))
        return MP_GAIN_MEASURED;
    return states[MP_PACE_WAITED] >= states[MP_PACE_UNSEEN] ? MP_GAIN_WAITS : MP_GAIN_NO_PROGRESS;
}

static struct mp_gain gain_of(const struct replicates *all, size_t index, bool unexplained,
                              double total)
{
    const struct account *whole = account_in(all, 0, index);
    double values[GROUPS + 1] = {0};
    size_t witnesses = 0;
    for (size_t i = 0; i <= all->groups; i++) {
        values[i] = explained(account_in(all, i, index), unexplained);
        witnesses += account_in(all, i, index)->all < whole->all;
    }
    const enum mp_gain_state state = witnesses < MP_WITNESSES ? MP_GAIN_UNMET : state_of(whole, 0);
    if (state != MP_GAIN_MEASURED)
        return (struct mp_gain){state};
    const double unknown = 1 - whole->by_state[MP_PACE_KNOWN] / all_states(whole);
    return (struct mp_gain){state, as_share(values, all->groups, MP_IMPUTED_DOUBT * unknown, total)};
}

static int most_excess_first(const void *left, const void *right)
{
    const struct site_excess *a = left, *b = right;
    return a->excess != b->excess ? MP_COMPARE(b->excess, a->excess) : MP_COMPARE(a->site, b->site);
}

static void list_slowdowns(const struct meter *meter, const bool *unexplained,
                           struct mp_sites *sites, struct mp_experiments *out)
{
    MP_AUTO(mp_table_deinit) struct mp_table excesses = MP_TABLE(struct site_excess, 1);
    MP_AUTOFREE struct account *accounts = mp_zalloc(meter->accounts, sizeof(*accounts));
    tally_trials(meter, &(struct tally){GROUPS, accounts, unexplained, &excesses});
    mp_table_sort(&excesses, most_excess_first);
    double sum = 0;
    mp_table_each (const struct site_excess, entry, &excesses)
        sum += fmax(entry->excess, 0);
    mp_table_each (const struct site_excess, entry, &excesses) {
        if (entry->excess <= 0 || out->slowdowns.count == MAX_SLOWDOWNS)
            break;
        struct mp_site *site = mp_site_at(sites, (uint32_t)entry->site);
        const struct mp_frame *frame = mp_site_frame(site, true);
        const double share = entry->excess / sum * out->unexplained.share.estimate;
        if (out->slowdowns.count && share < MP_LISTED_COST)
            break;
        mp_vec_push(&out->slowdowns,
                    {frame && frame->function ? frame->function : mp_site_function(site),
                     mp_frame_text(sites, frame), mp_site_dso(sites, site), site->ip, share});
    }
}

static void measure(const struct meter *meter, struct mp_sites *sites, double total,
                    struct mp_bugs *bugs, struct mp_experiments *out)
{
    const struct replicates all = replicate(meter);
    MP_AUTOFREE bool *unexplained = mp_zalloc(all.accounts, sizeof(*unexplained));
    double values[GROUPS + 1] = {0};
    struct account overall = {0};
    for (size_t index = 0; index < all.accounts; index++) {
        const struct account *whole = account_in(&all, 0, index);
        const bool is_bug = index < bugs->list.count,
                   elsewhere = !is_bug || whole->rest > rest_margin(&all, index);
        const struct mp_gain gain = gain_of(&all, index, elsewhere, total);
        if (getenv("DBG") && whole->all > 0.02 * total)
            fprintf(stderr, "[%s d%.0f b%.0f r%.0f±%.0f p%.0f all%.0f k%.0f w%.0f sp%.0f] ", is_bug ? "bug" : "-", 100 * whole->direct / total, 100 * whole->behind / total, 100 * whole->rest / total, 100 * rest_margin(&all, index) / total, 100 * whole->presence / total, 100 * whole->all / total, 100 * whole->by_state[2] / all_states(whole), 100 * whole->by_state[1] / all_states(whole), 100 * whole->spinning / whole->all);
        if (getenv("DBG") && is_bug && whole->all > 0.02 * total) {
            double t = 0;
            mp_vec_each (l, &bugs->list.at[index].lines) { double x = 0; mp_array_each (r, (*l)->results, (*l)->result_count) x += r->transfers; t += (*l)->result_count ? x / (*l)->result_count : 0; }
            fprintf(stderr, "T%.1fM ", t / 1e6);
        }
        if (is_bug)
            bugs->list.at[index].gain = gain;
        unexplained[index] = elsewhere && gain.state == MP_GAIN_MEASURED;
        for (size_t i = 0; i <= all.groups && unexplained[index]; i++)
            values[i] += account_in(&all, i, index)->rest;
        for (size_t i = 0; i <= MP_PACE_KNOWN && all_states(whole) > 0; i++)
            overall.by_state[i] += whole->all * whole->by_state[i] / all_states(whole);
        overall.spinning += whole->spinning;
        overall.all += whole->all;
    }
    free(all.at);
    out->unexplained.state = state_of(&overall, 0);
    if (out->unexplained.state != MP_GAIN_MEASURED)
        return;
    out->unexplained.share = as_share(values, all.groups, 0, total);
    if (out->unexplained.share.low >= MP_LISTED_COST)
        list_slowdowns(meter, unexplained, sites, out);
}

static double *weigh_samples(const struct mp_trials *trials, const struct mp_paces *paces)
{
    double *weights = mp_zalloc(trials->experiments.count, sizeof(*weights));
    for (size_t i = 0; i < trials->list.count; i++)
        weights[trials->list.at[i].experiment] +=
            count_bits(paces->at[i].steps & mp_trial_mask(&trials->list.at[i], false));
    for (size_t i = 0; i < trials->experiments.count; i++)
        weights[i] = weights[i] > 0 ? trials->experiments.at[i].weight / weights[i] : 0;
    return weights;
}

/* Why no bug can have a gain, or MP_GAIN_MEASURED. */
static enum mp_gain_state obstacle(const struct mp_evidence *evidence)
{
    const struct mp_summary *summary = evidence->summary;
    const uint64_t *outcomes = evidence->trials.outcomes;
    if (!mp_was_measured(summary))
        return MP_GAIN_UNMEASURED;
    if (summary->filtered)
        return MP_GAIN_FILTERED;
    if (evidence->line_size != summary->recording->line_size)
        return MP_GAIN_TWO_LINES;
    return outcomes[MP_EXPERIMENT_RAN] >= MP_FEW_EXPERIMENTS ? MP_GAIN_MEASURED
           : outcomes[MP_EXPERIMENT_FORBIDDEN]               ? MP_GAIN_FORBIDDEN
           : outcomes[MP_EXPERIMENT_NO_SIGNAL]               ? MP_GAIN_NO_SIGNAL
           : outcomes[MP_EXPERIMENT_NO_MEANS]                ? MP_GAIN_NO_MEANS
                                                             : MP_GAIN_TOO_SHORT;
}

void mp_measure_gains(const struct mp_evidence *evidence, double total, struct mp_bugs *bugs,
                      struct mp_experiments *out)
{
    const struct mp_trials *trials = &evidence->trials;
    if (getenv("DBG")) fprintf(stderr, "RT%d ", (int)(evidence->summary->round_trips.at[1] + evidence->summary->round_trips.at[2]));
    *out = (struct mp_experiments){trials->experiments.count, .length = trials->length, .unexplained = {obstacle(evidence)}};
    for (size_t i = MP_EXPERIMENT_RAN + 1; i < MP_EXPERIMENT_OUTCOMES; i++)
        out->failed += trials->outcomes[i];
    mp_vec_each (bug, &bugs->list)
        bug->gain = out->unexplained;
    if (out->unexplained.state != MP_GAIN_MEASURED)
        return;
    struct meter meter = {trials, mp_find_paces(trials), mp_find_owners(evidence, bugs),
                          .accounts = bugs->list.count + 1,
                          .groups = MP_MIN(trials->experiments.count, GROUPS)};
    meter.sample_weights = weigh_samples(trials, &meter.paces);
    measure(&meter, &evidence->resolver->sites, total, bugs, out);
    free(meter.sample_weights);
    free(meter.owners);
    mp_paces_deinit(&meter.paces);
}

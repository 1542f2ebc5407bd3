#include "analysis/contention/gain.h"

#include "analysis/contention/accounts.h"
#include "analysis/contention/cost.h"

#include <math.h>

enum { MAX_SLOWDOWNS = 5 };

/* A figure, as each replicate gives it. */
struct figure {
    size_t groups;
    double at[MP_GROUPS + 1];
};

static double margin_of(const struct figure *figure)
{
    return mp_jackknife_margin(figure->at + 1, figure->groups);
}

static bool is_clear(const struct figure *figure)
{
    return figure->at[0] > MP_CLEAR_MARGINS * margin_of(figure);
}

/* The sum of the ties from `first` to `last`. */
static struct figure excess_of(const struct mp_accounts *accounts, size_t index, enum mp_tie first,
                               enum mp_tie last)
{
    struct figure sum = {accounts->groups};
    for (size_t i = 0; i <= accounts->groups; i++)
        for (size_t tie = first; tie <= last; tie++)
            sum.at[i] += mp_account_in(accounts, i, index)->excess[tie];
    return sum;
}

/* `imputed` is the part of the figure that no counter showed. */
static struct mp_interval as_share(const struct figure *figure, double imputed, double total)
{
    const double estimate = figure->at[0] / total,
                 drift = MP_GAIN_DRIFT * sqrt(fmax(estimate * (1 - estimate), 0)),
                 margin = hypot(hypot(margin_of(figure) / total, drift),
                                MP_IMPUTED_DOUBT * imputed * estimate);
    return mp_interval_scale((struct mp_interval){fmax(estimate, 0), fmax(estimate - margin, 0),
                                                  fmax(estimate + margin, 0)},
                             1);
}

static enum mp_gain_state state_of(const struct mp_account *account)
{
    if (account->all <= 0)
        return MP_GAIN_UNMET;
    if (account->spinning > MP_SPINNING * account->all)
        return MP_GAIN_WAITS;
    if (2 * mp_account_part(account, MP_PACE_KNOWN) >= 1)
        return MP_GAIN_MEASURED;
    return account->by_state[MP_PACE_WAITED] >= account->by_state[MP_PACE_UNSEEN]
               ? MP_GAIN_WAITS
               : MP_GAIN_NO_PROGRESS;
}

static enum mp_gain_state judge_account(const struct mp_accounts *accounts, size_t index)
{
    const struct mp_account *whole = mp_account_in(accounts, 0, index);
    size_t witnesses = 0;
    for (size_t i = 1; i <= accounts->groups; i++)
        witnesses += mp_account_in(accounts, i, index)->all < whole->all;
    if (witnesses < MP_WITNESSES)
        return MP_GAIN_UNMET;
    /* A wait that neither sleeps nor looks like a spin loop makes a thread slower alone. */
    const struct figure excess = excess_of(accounts, index, MP_ON_BUG, MP_FOREIGN);
    return excess.at[0] + margin_of(&excess) < -MP_SPINNING * whole->all ? MP_GAIN_WAITS
                                                                         : state_of(whole);
}

/*
 * A transfer also slows the code around it, by stalls behind a store and by work that is thrown
 * away and done again. So a bug gets all that its threads lose, unless foreign data clearly loses
 * some. But it gets no more than the time on the bug, or than `reach`, the most that its transfers
 * take.
 */
static struct figure explained(const struct mp_accounts *accounts, size_t index, double reach)
{
    const struct figure foreign = excess_of(accounts, index, MP_FOREIGN, MP_FOREIGN);
    struct figure gain =
        excess_of(accounts, index, MP_ON_BUG, is_clear(&foreign) ? MP_NEAR_BUG : MP_FOREIGN);
    for (size_t i = 0; i <= accounts->groups; i++)
        gain.at[i] = fmin(gain.at[i], fmax(mp_account_in(accounts, i, index)->presence, reach));
    return gain;
}

/* Gives the bug its gain, and tells what its threads lose beyond that. */
static struct figure measure_bug(const struct mp_evidence *evidence,
                                 const struct mp_accounts *accounts, size_t index, double total,
                                 struct mp_bug *bug)
{
    bug->gain = (struct mp_gain){judge_account(accounts, index)};
    if (bug->gain.state != MP_GAIN_MEASURED)
        return (struct figure){accounts->groups};
    const struct figure gain = explained(accounts, index, mp_transfer_time(evidence, bug->lines));
    const double known = mp_account_part(mp_account_in(accounts, 0, index), MP_PACE_KNOWN);
    bug->gain.share = as_share(&gain, 1 - known, total);
    struct figure rest = excess_of(accounts, index, MP_ON_BUG, MP_FOREIGN);
    for (size_t i = 0; i <= accounts->groups; i++)
        rest.at[i] -= gain.at[i];
    return rest;
}

/* Whether the progress of most threads was seen, whatever they were at. */
static enum mp_gain_state overall_state(const struct mp_accounts *accounts)
{
    struct mp_account sum = {0};
    mp_array_each (account, accounts->at, accounts->count) {
        for (size_t i = 0; i < MP_PACE_STATES; i++)
            sum.by_state[i] += account->all * mp_account_part(account, i);
        sum.spinning += account->spinning;
        sum.all += account->all;
    }
    return state_of(&sum);
}

static int most_excess_first(const void *left, const void *right)
{
    const struct mp_site_excess *a = left, *b = right;
    return a->excess != b->excess ? MP_COMPARE(b->excess, a->excess) : MP_COMPARE(a->site, b->site);
}

/* `losing` tells for each account whether it has a part in what is unexplained. */
static void list_slowdowns(const struct mp_accounts *accounts, const bool *losing,
                           struct mp_sites *sites, struct mp_experiments *out)
{
    MP_AUTO(mp_table_deinit) struct mp_table excesses = MP_TABLE(struct mp_site_excess, 2);
    mp_table_each (const struct mp_site_excess, entry, &accounts->sites)
        if (losing[entry->account])
            ((struct mp_site_excess *)mp_table_get(&excesses, MP_KEY(0, entry->site)))->excess +=
                entry->excess;
    mp_table_sort(&excesses, most_excess_first);
    double sum = 0;
    mp_table_each (const struct mp_site_excess, entry, &excesses)
        sum += fmax(entry->excess, 0);
    mp_table_each (const struct mp_site_excess, entry, &excesses) {
        if (entry->excess <= 0 || out->slowdowns.count == MAX_SLOWDOWNS)
            break;
        const double share = entry->excess / sum * out->unexplained.share.estimate;
        if (out->slowdowns.count && share < MP_LISTED_COST)
            break;
        struct mp_site *site = mp_site_at(sites, (uint32_t)entry->site);
        const struct mp_frame *frame = mp_site_frame(site, true);
        mp_vec_push(&out->slowdowns, {mp_site_user_function(site), mp_frame_text(sites, frame),
                                      mp_site_dso(sites, site), site->ip, share});
    }
}

static void measure(const struct mp_evidence *evidence, double total, struct mp_bugs *bugs,
                    struct mp_experiments *out)
{
    MP_AUTO(mp_accounts_deinit) struct mp_accounts accounts = mp_keep_accounts(evidence, bugs);
    MP_AUTOFREE bool *losing = mp_zalloc(accounts.count, sizeof(*losing));
    const size_t none = bugs->list.count;
    struct figure unexplained = {accounts.groups};
    losing[none] = judge_account(&accounts, none) == MP_GAIN_MEASURED;
    if (losing[none])
        unexplained = excess_of(&accounts, none, MP_FOREIGN, MP_FOREIGN);
    for (size_t index = 0; index < none; index++) {
        const struct figure rest =
            measure_bug(evidence, &accounts, index, total, &bugs->list.at[index]);
        losing[index] = rest.at[0] > 0;
        for (size_t i = 0; i <= accounts.groups; i++)
            unexplained.at[i] += rest.at[i];
    }
    out->unexplained.state = overall_state(&accounts);
    if (out->unexplained.state != MP_GAIN_MEASURED)
        return;
    out->unexplained.share = as_share(&unexplained, 0, total);
    if (out->unexplained.share.low >= MP_LISTED_SLOWDOWN)
        list_slowdowns(&accounts, losing, &evidence->resolver->sites, out);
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
    *out = (struct mp_experiments){trials->experiments.count, .length = trials->length,
                                   .unexplained = {obstacle(evidence)}};
    for (size_t i = MP_EXPERIMENT_RAN + 1; i < MP_EXPERIMENT_OUTCOMES; i++)
        out->failed += trials->outcomes[i];
    mp_vec_each (bug, &bugs->list)
        bug->gain = out->unexplained;
    if (out->unexplained.state == MP_GAIN_MEASURED)
        measure(evidence, total, bugs, out);
}

/*
 * The cost of contention on a line: at most its heat, and at most what its hand-overs can explain.
 * The samples give one bound on those, and the probes another.
 */
#include "analysis/contention/evidence.h"

/* Seconds that a thread can lose to one fetch of a line: a round trip between distant cores. */
#define FETCH_TIME 500e-9
/* Even on a line that never rests, some probes fall on an interrupt or a preempted thread. */
#define PROBE_YIELD 0.75

/*
 * Taking a line costs about as much as losing it, so a thread loses at most a few times what its
 * rivals were sampled for. A plain store retires before it has the line, and is seldom sampled.
 */
enum { RIVAL_FACTOR = 3, STORE_FACTOR = 50 };
enum { NEAR_WRITES_NEEDED = 3, TRANSFERS_NEEDED = 2, OVERLAPS_NEEDED = 3, VETO_PROBES = 5 };

struct heat {
    double all, reads, writes; /* the last two with their factors */
};

static void add_heat(struct heat *heat, const struct mp_use *use)
{
    double weight = (double)use->weight;
    heat->all += weight;
    if (use->op & MP_OP_STORE)
        heat->writes += weight * (use->locked ? RIVAL_FACTOR : STORE_FACTOR);
    else
        heat->reads += weight * RIVAL_FACTOR;
}

/* The uses are sorted by thread. */
static double bound_by_samples(const struct mp_case *c)
{
    struct heat line = {0}, own = {0};
    double cost = 0;
    for (size_t i = 0; i < c->use_count; i++)
        add_heat(&line, &c->uses[i]);
    for (size_t i = 0; i < c->use_count; i++) {
        add_heat(&own, &c->uses[i]);
        if (i + 1 < c->use_count && c->uses[i + 1].tid == c->uses[i].tid)
            continue;
        cost +=
            MP_MIN(own.all, line.writes - own.writes + MP_MIN(own.writes, line.reads - own.reads));
        own = (struct heat){0};
    }
    return cost;
}

/* The part of the line's heat that the probed hand-overs can explain. */
static double explained_by_probes(const struct mp_evidence *evidence, const struct mp_case *c)
{
    const struct mp_totals *totals = &evidence->summary.totals;
    double seconds = (double)MP_MAX(totals->last_time - totals->first_time, MP_MS) / 1e9;
    /* In CPUs kept busy. Sampled latencies are no time, so there the line may keep one busy. */
    double load = evidence->recording->measure == MP_MEASURE_TIME
                      ? (c->weight + c->charged) / 1e9 / seconds
                      : 1;
    double explained = 0, time = 0;
    for (const struct mp_look *look = c->looks; look < c->looks + c->look_count; look++) {
        explained += look->time * MP_MIN(1, look->fetches * FETCH_TIME / MP_MAX(load, 1e-9));
        time += look->time;
    }
    return time > 0 ? MP_MIN(1, explained / time / PROBE_YIELD) : 0;
}

static bool is_refuted(size_t probes, size_t positive)
{
    return probes >= VETO_PROBES && positive * 5 <= probes;
}

static bool is_vetoed(const struct mp_candidate *candidate)
{
    return !candidate->pattern && is_refuted(candidate->contested, candidate->contested_positive);
}

/*
 * How far timer samples show the threads to run side by side, as those under one big lock do not.
 * Up to half of the tests fail because a thread was merely preempted afterwards.
 */
static double side_by_side(const struct mp_candidate *candidate)
{
    double passed = candidate->meetings ? (double)candidate->overlaps / candidate->meetings : 0;
    return passed < 0.15 ? 0 : MP_MIN(1, 2 * passed);
}

static struct mp_stall_group *group_of(const struct mp_evidence *evidence, uint32_t tid,
                                       uint64_t routine)
{
    return mp_table_find(&evidence->groups, MP_KEY((uint64_t)tid << 32 | routine));
}

/* The plain store by which a thread was seen to write to a confirmed line. An atomic hides nothing.
 */
static struct mp_use *hidden_store(const struct mp_case *c, uint32_t tid)
{
    struct mp_use *store = NULL;
    for (struct mp_use *use = c->uses; c->confirmed && use < c->uses + c->use_count; use++)
        if (use->tid == tid && use->op & MP_OP_STORE && !use->locked &&
            use->hits > (store ? store->hits : 0))
            store = use;
    return store;
}

/* Shares each group's stalls, less those sampled on contended lines, among the stores behind them.
 */
static void charge_stalls(struct mp_evidence *evidence, struct mp_case *cases, size_t count)
{
    for (struct mp_case *c = cases; c < cases + count && evidence->groups.count; c++) {
        for (struct mp_use *use = c->uses; c->proven && use < c->uses + c->use_count; use++) {
            struct mp_stall_group *group = group_of(evidence, use->tid, use->routine);
            if (group)
                group->weight -= MP_MIN(group->weight, use->stall_weight);
        }
    }
    for (int paying = 0; paying < 2; paying++) {
        mp_table_each (struct mp_link, link, &evidence->links) {
            struct mp_case *c = &cases[(link->candidate_and_tid >> 32) - 1];
            struct mp_stall_group *group =
                group_of(evidence, (uint32_t)link->candidate_and_tid, link->routine);
            struct mp_use *store = hidden_store(c, (uint32_t)link->candidate_and_tid);
            if (!group || !store)
                continue;
            group->claims += !paying;
            uint64_t part = paying ? group->weight / group->claims : 0;
            store->charged += part;
            c->charged += (double)part;
        }
    }
}

static void weigh_samples(struct mp_case *c, bool timed)
{
    struct mp_candidate *candidate = c->candidate;
    double transferred = 0;
    uint64_t transfers = 0;
    c->confirmed = candidate->confirmed;
    for (size_t i = 0; i < c->use_count; i++) {
        struct mp_use *use = &c->uses[i];
        /* The hits show that the path with this access is a busy one. */
        use->charged = c->confirmed && use->hits ? use->doubtful : 0;
        c->charged += (double)use->charged;
        c->weight += (double)use->weight;
        transferred += (double)use->transfer_weight;
        transfers += use->transfers;
    }
    double together =
        mp_timeline_finish(&candidate->timeline) * (timed ? side_by_side(candidate) : 1);
    if ((is_vetoed(candidate) && !c->confirmed) || !candidate->timeline.near_writes)
        together = 0;
    c->proven = c->confirmed || transfers >= TRANSFERS_NEEDED ||
                (together > 0 && (!timed || candidate->overlaps >= OVERLAPS_NEEDED) &&
                 candidate->timeline.near_writes >= NEAR_WRITES_NEEDED);
    /* Against a stray sample or two, probes count whenever they were made. */
    if (!c->proven && is_refuted(c->look_count, candidate->positive))
        together = 0;
    c->cost = MP_MAX(transferred, together * bound_by_samples(c));
}

void mp_weigh(struct mp_evidence *evidence, struct mp_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        weigh_samples(&cases[i], evidence->recording->measure == MP_MEASURE_TIME);
    charge_stalls(evidence, cases, count);
    for (struct mp_case *c = cases; c < cases + count; c++) {
        if (!c->confirmed)
            continue;
        double explained = explained_by_probes(evidence, c) * (c->weight + c->charged);
        c->cost = MP_MAX(c->cost, explained);
        /* Stalls that the hand-overs cannot explain are not the line's. */
        double kept = c->charged > 0 ? MP_MAX(c->cost - c->weight, 0) / c->charged : 0;
        for (struct mp_use *use = c->uses; use < c->uses + c->use_count; use++)
            use->charged = (uint64_t)((double)use->charged * kept);
        c->charged *= kept;
    }
}

#include "analysis/contention/verdict.h"

#include "mem/lock_layout.h"

#include <math.h>

/* Each footprint on a line is compared with this many of the others at most, evenly chosen. */
enum { MAX_COMPARED = 512 };

/* One thread's accesses to the same bytes of a line, from whichever instructions. */
struct footprint {
    uint64_t key[4];
    const struct mp_access_sum *sum; /* any one of them */
    double samples;
    /* The line's other samples: all; those on these bytes; and the same for other threads'. */
    double all, here, rivals, rivals_here;
};

/* The meetings of the accesses at one offset of a line, or at one site of many lines. */
struct pool {
    uint64_t key;
    struct mp_meetings meetings;
};

static bool overlap(const struct mp_access_sum *a, const struct mp_access_sum *b, uint64_t stride)
{
    for (int shift = -(int)stride; shift <= (int)stride; shift += (int)MP_MAX(stride, 1))
        if (mp_sum_covers(a, b, shift, false) || mp_sum_covers(b, a, shift, false))
            return true;
    return false;
}

static struct footprint *footprint_of(struct mp_table *footprints, const struct mp_access_sum *sum)
{
    const __uint128_t accessed = sum->code->accessed;
    return mp_table_get(
        footprints, MP_KEY((uint64_t)sum->tid << 32 | (uint64_t)sum->offset << 16 | sum->size,
                           sum->code->checks_nil, (uint64_t)accessed, (uint64_t)(accessed >> 64)));
}

static struct mp_table find_footprints(const struct mp_case *line, uint64_t stride)
{
    struct mp_table footprints = MP_TABLE(struct footprint, 4);
    mp_array_each (sum, line->sums, line->sum_count) {
        struct footprint *footprint = footprint_of(&footprints, sum);
        footprint->sum = sum;
        footprint->samples += sum->samples;
    }
    const size_t step = footprints.count / MAX_COMPARED + 1;
    mp_table_each (struct footprint, own, &footprints) {
        for (size_t i = 0; i < footprints.count; i += step) {
            const struct footprint *other = mp_table_at(&footprints, i);
            const bool rival = other->sum->tid != own->sum->tid;
            double samples = other->samples - (other == own && own->samples > 0);
            double samples_here = overlap(own->sum, other->sum, stride) ? samples : 0;
            own->all += samples;
            own->here += samples_here;
            own->rivals += rival ? samples : 0;
            own->rivals_here += rival ? samples_here : 0;
        }
    }
    return footprints;
}

/*
 * If all cores used the line alike, a sample's partner would be any other sample of the line. So
 * the part of those that lies on its bytes is the chance of finding a rival there.
 */
static struct mp_meetings meetings_of(const struct mp_access_sum *sum, const struct footprint *own)
{
    const double all = own->all, rivals = own->rivals;
    double chance = sum->code->checks_nil ? 1 : all > 0 ? own->here / all : 0;
    struct mp_meetings meetings = {0};
    for (int i = 0; i < MP_IN_RUN; i++) {
        /* Both of a pair's samples count it, but it is only one trial. */
        const double worth = i == MP_IN_PROBE ? MP_PROBE_WORTH : 0.5;
        meetings.at[i].found = sum->met_here[i] * worth;
        meetings.at[i].expected = sum->met[i] * worth * (i == MP_IN_PROBE ? 1 : chance);
    }
    /* A few samples of a rival say little, however many of its own they are compared with. */
    double trials = rivals > 0 ? sum->samples * MP_MIN(1, rivals / MP_MAX(all - rivals, 1)) : 0;
    meetings.at[MP_IN_RUN].found = rivals > 0 ? trials * own->rivals_here / rivals : 0;
    meetings.at[MP_IN_RUN].expected = trials * chance;
    return meetings;
}

/* Gives the offset by which each sum is judged: for a field of a lock, that of the lock's word. */
static void find_offsets(const struct mp_evidence *evidence, const struct mp_case *line,
                         uint16_t *offsets)
{
    MP_AUTOVEC MP_VEC(struct mp_line_access) kinds = {0};
    bool locked = false;
    for (size_t i = 0; i < line->sum_count; i++) {
        const struct mp_access_sum *sum = &line->sums[i];
        struct mp_site *site = mp_site_at(&evidence->resolver->sites, sum->site);
        offsets[i] = sum->offset;
        mp_vec_push(&kinds, {sum->offset, sum->size, sum->op, sum->locked,
                             mp_site_roles(site) & MP_FUNCTION_LOCK, site->in_c_library});
        locked |= sum->locked || kinds.at[i].lock_code;
    }
    for (size_t i = 0; i < line->sum_count && locked; i++)
        offsets[i] =
            (uint16_t)mp_lock_word(&kinds.at[i], kinds.at, MP_MIN(kinds.count, MAX_COMPARED));
}

static void pool_meetings(struct mp_table *pools, uint64_t key, const struct mp_meetings *meetings)
{
    mp_meetings_add(&((struct pool *)mp_table_get(pools, &key))->meetings, meetings);
}

static struct mp_judgement judgement_in(const struct mp_table *pools, uint64_t key)
{
    const struct pool *pool = mp_table_find_word(pools, key);
    return mp_meetings_judge(pool ? &pool->meetings : &(struct mp_meetings){0});
}

static double best_exclusion(const struct mp_table *pools)
{
    double most = 0;
    mp_table_each (const struct pool, pool, pools)
        most = fmax(most, mp_meetings_exclusion(&pool->meetings));
    return most;
}

/*
 * Judges each sum by its bytes, and gives their best exclusion. A nil check has no bytes, and is
 * kept apart from its offset.
 */
static double judge_bytes(const struct mp_evidence *evidence, struct mp_case *line, uint64_t stride,
                          struct mp_table *sites)
{
    MP_AUTO(mp_table_deinit) struct mp_table pools = MP_TABLE(struct pool, 1);
    MP_AUTO(mp_table_deinit) struct mp_table footprints = find_footprints(line, stride);
    MP_AUTOFREE uint16_t *offsets = mp_zalloc(line->sum_count, sizeof(*offsets));
    find_offsets(evidence, line, offsets);
    for (size_t i = 0; i < line->sum_count; i++) {
        const struct mp_access_sum *sum = &line->sums[i];
        if (offsets[i] != sum->offset)
            continue;
        struct mp_meetings meetings = meetings_of(sum, footprint_of(&footprints, sum));
        pool_meetings(&pools, 2U * sum->offset + sum->code->checks_nil, &meetings);
        pool_meetings(sites, (uint64_t)sum->caller << 32 | sum->site, &meetings);
    }
    for (size_t i = 0; i < line->sum_count; i++) {
        struct mp_judgement own =
            judgement_in(&pools, 2U * offsets[i] + line->sums[i].code->checks_nil);
        line->sums[i].verdict = own.verdict;
        line->sums[i].closeness = own.closeness;
    }
    return best_exclusion(&pools);
}

/* Transfers are counted by the hardware where it can, else by the time lost, else by the hits. */
static struct mp_sharing judge(const struct mp_evidence *evidence, struct mp_lines lines,
                               uint64_t stride)
{
    MP_AUTO(mp_table_deinit) struct mp_table sites = MP_TABLE(struct pool, 1);
    double transfers[MP_MIXED] = {0}, weights[MP_MIXED] = {0}, exclusion = 0;
    bool counted = false;
    for (size_t i = 0; i < lines.count; i++)
        exclusion = fmax(exclusion, judge_bytes(evidence, lines.at[i], stride, &sites));
    struct mp_meetings rest = {0};
    mp_table_each (struct pool, site, &sites)
        if (mp_meetings_judge(&site->meetings).verdict == MP_UNPROVEN)
            mp_meetings_add(&rest, &site->meetings);
    const bool rest_is_false = mp_meetings_judge(&rest).verdict == MP_FALSE_SHARING;

    for (size_t i = 0; i < lines.count; i++) {
        mp_array_each (sum, lines.at[i]->sums, lines.at[i]->sum_count) {
            /* Its instruction decides if that has closer evidence; last, all undecided ones. */
            struct mp_judgement site =
                judgement_in(&sites, (uint64_t)sum->caller << 32 | sum->site);
            if (site.closeness < sum->closeness)
                sum->verdict = site.verdict;
            if (sum->verdict == MP_UNPROVEN && rest_is_false)
                sum->verdict = MP_FALSE_SHARING;
            counted |= sum->transfers > 0;
            transfers[sum->verdict] += sum->transfers;
            weights[sum->verdict] += (double)(sum->weight + sum->charged + sum->hits);
        }
    }
    exclusion = fmax(exclusion, fmax(best_exclusion(&sites), mp_meetings_exclusion(&rest)));
    return (struct mp_sharing){mp_false_fraction(counted ? transfers : weights), exclusion};
}

struct mp_sharing mp_judge_sharing(const struct mp_evidence *evidence, struct mp_lines lines)
{
    return judge(evidence, lines, 0);
}

struct mp_interval mp_judge_elements(const struct mp_evidence *evidence, struct mp_case *elements,
                                     uint64_t stride)
{
    return judge(evidence, (struct mp_lines){&elements, 1}, stride).false_fraction;
}

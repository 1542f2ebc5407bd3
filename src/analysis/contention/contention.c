#include "analysis/contention/contention.h"

#include "analysis/contention/access_sources.h"
#include "analysis/contention/evidence.h"
#include "base/radix_sort.h"
#include "profile/site.h"

static int by_thread(const void *left, const void *right)
{
    const struct mp_use *a = left, *b = right;
    return a->tid != b->tid ? MP_COMPARE(a->tid, b->tid) : memcmp(a, b, MP_USE_KEY_SIZE);
}

static int by_candidate(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_look *)left)->candidate,
                      ((const struct mp_look *)right)->candidate);
}

/* Sorts the uses by candidate. Their table cannot be looked up after that. */
static void sort_uses(struct mp_table *table)
{
    struct mp_use *uses = (struct mp_use *)table->entries;
    mp_table_seal(table);
    MP_AUTOFREE uint64_t *order = mp_resize(NULL, table->count, sizeof(*order));
    for (size_t i = 0; i < table->count; i++)
        order[i] = mp_sort_entry(uses[i].candidate, i);
    mp_radix_sort(&order, table->count);
    mp_reorder(uses, sizeof(*uses), order, table->count);
}

/* Gives each candidate's case its uses and its probes. */
static void fill_cases(struct mp_evidence *evidence, struct mp_case *cases)
{
    sort_uses(&evidence->uses);
    mp_table_each (struct mp_use, use, &evidence->uses)
        if (!cases[use->candidate - 1].use_count++)
            cases[use->candidate - 1].uses = use;
    for (size_t i = 0; i < evidence->candidates.count; i++) {
        cases[i].candidate = &evidence->candidates.at[i];
        cases[i].sources = evidence->sources;
        if (cases[i].use_count)
            qsort(cases[i].uses, cases[i].use_count, sizeof(struct mp_use), by_thread);
    }
    mp_vec_sort(&evidence->looks, by_candidate);
    mp_vec_each (look, &evidence->looks)
        if (!cases[look->candidate - 1].look_count++)
            cases[look->candidate - 1].looks = look;
}

/* Of the chosen kind, if there is one. */
static uint64_t transfers_of(const struct mp_case *c, enum mp_display display)
{
    uint64_t transfers = 0, hitm = 0;
    for (size_t i = 0; i < c->use_count; i++) {
        transfers += c->uses[i].transfers;
        hitm += c->uses[i].hitm;
    }
    return display ? mp_displayed(display, hitm, c->candidate->remote_hitm, c->candidate->peer)
                   : transfers;
}

/* Cases that are one bug. */
struct bug {
    uint64_t object, code_and_verdict;
    double cost;
    uint64_t transfers;
    struct mp_case *costliest;
    size_t finding; /* an index plus one */
};

/* The same variable or allocation site, the same code and the same verdict. A line without a name
 * stands alone. */
static struct bug *bug_of(struct mp_resolver *resolver, struct mp_table *bugs,
                          const struct mp_case *c)
{
    const struct mp_use *lead = c->uses;
    uint64_t object = c->candidate->location << 2 | 1, code = UINT32_MAX, offset;
    const struct mp_block *block =
        mp_table_find(&resolver->memory.blocks, MP_KEY(lead->first_block));
    const char *symbol =
        block ? NULL : mp_location_symbol(&resolver->machine, lead->location, &offset);
    if ((block || symbol) && !c->candidate->pattern)
        object = block ? (uint64_t)block->origin << 2 | 2 : (uintptr_t)symbol << 2;
    for (const struct mp_use *use = c->uses; use < c->uses + c->use_count; use++)
        if (use->op & MP_OP_STORE &&
            (uint64_t)(use->samples + use->hits) * 4 >= lead->samples + lead->hits)
            code = MP_MIN(code, use->caller ? use->caller - 1 : use->site);
    return mp_table_get(bugs,
                        MP_KEY(object, (code == UINT32_MAX ? lead->site : code) << 8 | c->verdict));
}

static bool is_listed(const struct mp_totals *totals, enum mp_display display, double cost,
                      uint64_t transfers, double total)
{
    uint64_t all = mp_displayed(display, totals->local_hitm + totals->remote_hitm,
                                totals->remote_hitm, totals->peer);
    return display ? (double)transfers >= MP_LISTED_TRANSFERS * (double)all
                   : mp_is_listed(totals, cost, transfers, total);
}

/* Whether the bytes that are written in each element are clearly one thread's own. */
static bool writes_apart(const struct mp_case *c)
{
    enum { SAMPLES_NEEDED = 12 };
    const struct mp_use *end = c->uses + MP_MIN(c->use_count, MP_MAX_LINE_ACCESSES);
    uint64_t own = 0, common = 0;
    for (const struct mp_use *use = c->uses; use < end; use++) {
        bool written = false;
        for (const struct mp_use *store = c->uses; store < end; store++)
            written |=
                store->op & MP_OP_STORE && store->tid == use->tid && store->offset == use->offset;
        own += written && use->verdict == MP_FALSE_SHARING ? use->samples : 0;
        common += written && use->verdict == MP_TRUE_SHARING ? use->samples : 0;
    }
    return own >= SAMPLES_NEEDED + 4 * common;
}

/* Threads that use the same fields of an array need not be at the same element at once. */
static bool stands(const struct mp_case *c)
{
    return !c->candidate->pattern || c->confirmed || c->candidate->dense ||
           (c->verdict == MP_FALSE_SHARING && writes_apart(c));
}

static void list_cases(const struct mp_evidence *evidence,
                       const struct mp_contention_options *options, struct mp_case *cases,
                       size_t count, double total, struct mp_contention *out)
{
    MP_AUTO(mp_table_deinit) struct mp_table bugs = MP_TABLE(struct bug, 2);
    MP_AUTOVEC MP_VEC(struct {
        struct mp_case *c;
        size_t bug;
    }) members = {0};
    for (struct mp_case *c = cases; c < cases + count; c++) {
        if (!c->use_count || (c->cost <= 0 && !c->confirmed))
            continue;
        if (options->ranges_only) {
            mp_case_judge(evidence, c);
            if (c->proven && stands(c) && c->cost * 4 >= c->weight)
                mp_vec_push(&out->ranges, {c->candidate->location, c->candidate->span});
            continue;
        }
        uint64_t transfers = transfers_of(c, options->display);
        if (options->display && !transfers) {
            out->undisplayed++;
            continue;
        }
        if (!options->show_all && !mp_can_fold(evidence->resolver, c->candidate->location) &&
            !is_listed(&evidence->summary.totals, options->display, c->cost, transfers, total)) {
            out->minor++;
            out->minor_cost += c->cost / total;
            continue;
        }
        mp_case_judge(evidence, c);
        if (!stands(c))
            continue;
        struct bug *bug = bug_of(evidence->resolver, &bugs, c);
        bug->cost += c->cost;
        bug->transfers += transfers;
        bug->costliest = bug->costliest && bug->costliest->cost >= c->cost ? bug->costliest : c;
        mp_vec_push(&members, {c, mp_table_index(&bugs, bug)});
    }
    mp_table_each (struct bug, bug, &bugs) {
        if (options->show_all || is_listed(&evidence->summary.totals, options->display, bug->cost,
                                           bug->transfers, total)) {
            struct mp_finding finding =
                mp_case_describe(evidence, bug->costliest, total, &out->arena);
            finding.displayed = options->display ? bug->transfers : 0;
            if (options->coalesce)
                mp_finding_coalesce(&finding, options->coalesce, &out->arena);
            mp_vec_push(&out->findings, finding);
            bug->finding = out->findings.count;
        }
    }
    mp_vec_each (member, &members) {
        const struct bug *bug = mp_table_at(&bugs, member->bug);
        out->minor += !bug->finding;
        out->minor_cost += bug->finding ? 0 : member->c->cost / total;
        if (bug->finding && options->statistics)
            mp_sources_sum_case(member->c->sources, member->c, &out->listed);
        if (bug->finding && member->c != bug->costliest)
            mp_case_add_to(member->c, total, &out->findings.at[bug->finding - 1]);
    }
}

static int costliest_first(const void *left, const void *right)
{
    const struct mp_finding *a = left, *b = right;
    if (a->displayed != b->displayed)
        return MP_COMPARE(b->displayed, a->displayed);
    return a->cost != b->cost ? MP_COMPARE(b->cost, a->cost) : MP_COMPARE(a->location, b->location);
}

static uint64_t unexamined_transfers(const struct mp_evidence *evidence)
{
    uint64_t weight = evidence->transfer_weight;
    mp_table_each (struct mp_use, use, &evidence->uses)
        weight -= MP_MIN(weight, use->transfer_weight);
    return weight;
}

/* Probes watch single lines, so they say nothing about a wider `line_size`. */
static void find(const struct mp_query *query, const struct mp_contention_options *options,
                 uint64_t line_size, struct mp_contention *out)
{
    MP_AUTO(mp_evidence_deinit) struct mp_evidence evidence;
    mp_evidence_init(&evidence, query, line_size);
    evidence.without_probes = line_size != evidence.recording->line_size;
    evidence.listed_only = !options->show_all && !options->ranges_only && !options->display;
    MP_AUTO(mp_sources_deinit) struct mp_sources sources = {0};
    if (mp_sources_wanted(options)) {
        mp_sources_init(&sources, query->resolver, line_size, options);
        evidence.sources = &sources;
    }
    mp_choose_candidates(&evidence);
    mp_find_patterns(&evidence);
    if (evidence.candidates.count || options->statistics)
        mp_collect(&evidence);
    if (options->statistics)
        mp_sources_sum_all(&sources, &out->everywhere);
    out->summary = evidence.summary;
    out->lines = out->everywhere.lines = evidence.lines.count;
    out->shared_lines = evidence.shared_lines;
    out->stores_charged = evidence.store_charges;
    mp_table_deinit(&evidence.lines);

    MP_AUTOFREE struct mp_case *cases = mp_zalloc(evidence.candidates.count, sizeof(*cases));
    fill_cases(&evidence, cases);
    mp_weigh(&evidence, cases, evidence.candidates.count);
    double total = (double)MP_MAX(out->summary.totals.weight + evidence.store_charges, 1);
    out->minor = evidence.passed_over;
    out->minor_cost = evidence.passed_over ? (double)unexamined_transfers(&evidence) / total : 0;
    list_cases(&evidence, options, cases, evidence.candidates.count, total, out);
    mp_vec_sort(&out->findings, costliest_first);
}

/* Looks again as if lines were twice as long, and keeps what shows only then. */
static void find_neighbours(const struct mp_query *query, struct mp_contention *out)
{
    struct mp_contention wide = {.arena = out->arena};
    uint64_t line_size = out->summary.recording->line_size;
    struct mp_contention_options options = out->options;
    options.show_all = options.statistics = false;
    find(query, &options, 2 * line_size, &wide);
    mp_vec_each (pair, &wide.findings) {
        bool known = pair->verdict != MP_FALSE_SHARING;
        mp_vec_each (finding, &out->findings)
            known |= finding->verdict != MP_UNPROVEN &&
                     (finding->location - pair->location < MP_MAX(pair->span, 2 * line_size) ||
                      (finding->lines > 1 && finding->object == pair->object));
        if (!known)
            mp_vec_push(&out->neighbours, *pair);
    }
    out->arena = wide.arena;
    mp_vec_deinit(&wide.findings);
}

struct mp_error *mp_contention_find(const struct mp_query *query,
                                    const struct mp_contention_options *options,
                                    struct mp_contention *out)
{
    const struct mp_recording *recording = query->resolver->recording;
    *out = (struct mp_contention){.summary.recording = recording, .options = *options};
    if (!(recording->sample_type & PERF_SAMPLE_ADDR) || recording->measure == MP_MEASURE_PERIOD)
        return mp_error(
            MP_ERROR_UNSUPPORTED,
            "%s has no samples of memory accesses. Record with memprof record or perf c2c record.",
            recording->file.name);
    const char *lack =
        options->call_graphs ? mp_recording_lacks(recording, PERF_SAMPLE_CALLCHAIN) : NULL;
    if (lack)
        mp_warn(query->diagnostics, "-g shows nothing here: the recording has no %s.", lack);
    lack = options->nodes ? mp_recording_lacks(recording, PERF_SAMPLE_CPU) : NULL;
    if (lack)
        mp_warn(query->diagnostics, "-N shows nothing here: the recording has no %s.", lack);
    find(query, options, recording->line_size, out);
    if (options->double_lines)
        find_neighbours(query, out);
    return NULL;
}

const char *mp_contention_blindness(const struct mp_summary *summary, uint64_t least_samples)
{
    const struct mp_totals *totals = &summary->totals;
    if (totals->samples < least_samples)
        return "it has too few samples. Let the program run for longer, or raise -F";
    if (totals->threads > 1 && totals->on_one_cpu)
        return "all its threads ran on one CPU, where nothing contends. Give it two or more";
    if (summary->recording->measure == MP_MEASURE_TIME
            ? 2 * (totals->addressed + totals->resolutions[MP_NO_ACCESS]) < totals->samples
            : totals->addressed < least_samples)
        return "too few of its samples have a data address. See memprof doctor";
    if (totals->lost > totals->samples)
        return "most of its samples were lost. Use a larger -m or a lower -F";
    return NULL;
}

void mp_contention_deinit(struct mp_contention *contention)
{
    mp_vec_deinit(&contention->findings);
    mp_vec_deinit(&contention->neighbours);
    mp_vec_deinit(&contention->ranges);
    mp_arena_deinit(&contention->arena);
}

#include "analysis/contention.h"

#include "analysis/evidence.h"
#include "analysis/site.h"
#include "base/file.h"

#include <inttypes.h>

/* A line is listed if it has this part of the total as its cost, or of all reported transfers. */
#define LISTED_COST 0.01
#define LISTED_TRANSFERS 0.001

static void evidence_deinit(struct mp_evidence *evidence)
{
    mp_table_deinit(&evidence->lines);
    mp_table_deinit(&evidence->streams);
    mp_table_deinit(&evidence->uses);
    mp_table_deinit(&evidence->groups);
    mp_table_deinit(&evidence->links);
    mp_table_deinit(&evidence->runners);
    mp_vec_deinit(&evidence->candidates);
    mp_vec_deinit(&evidence->patterns);
    mp_vec_deinit(&evidence->looks);
}

static int by_thread(const void *left, const void *right)
{
    const struct mp_use *a = left, *b = right;
    return a->tid != b->tid ? MP_COMPARE(a->tid, b->tid) : memcmp(a, b, 3 * sizeof(uint64_t));
}

static int by_candidate(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_look *)left)->candidate,
                      ((const struct mp_look *)right)->candidate);
}

/* Deals the uses out to their candidates in place, which ends the table's use as one. */
static void deal_uses(struct mp_evidence *evidence, struct mp_case *cases)
{
    MP_AUTOFREE size_t *wanted = mp_zalloc(evidence->candidates.count, sizeof(*wanted));
    struct mp_use *next = (struct mp_use *)evidence->uses.entries;
    mp_table_each (struct mp_use, use, &evidence->uses)
        wanted[use->candidate - 1]++;
    for (size_t i = 0; i < evidence->candidates.count; i++) {
        cases[i].candidate = &evidence->candidates.at[i];
        cases[i].uses = wanted[i] ? next : NULL;
        next = wanted[i] ? next + wanted[i] : next;
    }
    for (size_t i = 0; i < evidence->candidates.count; i++) {
        while (cases[i].use_count < wanted[i]) {
            struct mp_use *slot = &cases[i].uses[cases[i].use_count], use = *slot;
            struct mp_case *owner = &cases[use.candidate - 1];
            *slot = owner->uses[owner->use_count];
            owner->uses[owner->use_count++] = use;
        }
        if (wanted[i])
            qsort(cases[i].uses, wanted[i], sizeof(*next), by_thread);
    }
    mp_vec_sort(&evidence->looks, by_candidate);
    mp_vec_each (look, &evidence->looks)
        if (!cases[look->candidate - 1].look_count++)
            cases[look->candidate - 1].looks = look;
}

/* A hardware sample says neither how wide its access is, nor that a load went on to store. */
static void refine_use(struct mp_profile *profile, struct mp_use *use, uint64_t width)
{
    struct mp_insn insn;
    if (!use->exact_ip || !mp_site_decode(mp_site_at(profile, use->site), &insn) ||
        insn.operand_count != 1)
        return;
    if (!use->size)
        use->size = (uint16_t)MP_MIN(insn.operands[0].size, width - use->offset);
    if (insn.operands[0].op == MP_OP_MODIFY)
        use->op = MP_OP_MODIFY;
}

static bool is_lock_function(const char *name)
{
    static const char *const families[] = {
        "pthread_mutex_", "pthread_rwlock_", "pthread_cond_", "lll_", "sem_", "barrier_wait"};
    for (size_t i = 0; name && i < MP_COUNT(families); i++)
        if (strstr(name, families[i]) && (name[0] == '_' || mp_starts_with(name, "pthread_") ||
                                          mp_starts_with(name, families[i])))
            return true;
    return false;
}

static int weightiest_first(const void *left, const void *right)
{
    const struct mp_use *a = left, *b = right;
    uint64_t first = (uint64_t)a->samples + a->hits + a->transfers,
             second = (uint64_t)b->samples + b->hits + b->transfers;
    return first != second ? MP_COMPARE(second, first) : by_thread(a, b);
}

/* Hand-overs are counted by the hardware where it can, else by the time lost, else by the hits. */
static enum mp_verdict judge(struct mp_profile *profile, struct mp_case *c,
                             struct mp_touch *touches, size_t count)
{
    uint64_t transfers = 0;
    for (size_t i = 0; i < count; i++)
        transfers += c->uses[i].transfers;
    for (size_t i = 0; i < count; i++) {
        const struct mp_use *use = &c->uses[i];
        struct mp_site *site = mp_site_at(profile, use->site);
        const char *dso = site->path ? mp_basename(site->path) : "";
        touches[i] = (struct mp_touch){
            use->tid,
            use->offset,
            use->size,
            use->op,
            use->locked,
            is_lock_function(mp_site_function(site)),
            mp_starts_with(dso, "libc.") || mp_starts_with(dso, "libc-") ||
                mp_starts_with(dso, "libpthread"),
            use->samples,
            use->hits,
            use->contrasts,
            transfers ? use->transfers : (double)(use->weight + use->charged + use->hits)};
    }
    enum mp_verdict verdict = mp_sharing_judge(touches, count);
    return c->proven ? verdict : MP_UNPROVEN;
}

static const char *name_data(struct mp_profile *profile, uint64_t location)
{
    uint64_t offset;
    const char *symbol = mp_location_symbol(profile, location, &offset);
    return symbol && offset ? mp_profile_text(profile, "%s+%#" PRIx64, symbol, offset) : symbol;
}

static struct mp_access describe_use(struct mp_profile *profile, const struct mp_use *use,
                                     double total)
{
    struct mp_site *site = mp_site_at(profile, use->site);
    const struct mp_frame *frame = mp_site_frame(site, true);
    return (struct mp_access){.pid = use->pid,
                              .tid = use->tid,
                              .offset = use->offset,
                              .size = use->size,
                              .op = use->op,
                              .locked = use->locked,
                              .inferred = use->inferred * 2 > use->samples && !use->hits,
                              .address = use->address,
                              .ip = use->ip,
                              .samples = use->samples,
                              .hitm = use->hitm,
                              .hits = use->hits,
                              .share = (double)(use->weight - use->skid) / total,
                              .stalls = (double)(use->charged + use->skid) / total,
                              .comm = use->comm,
                              .symbol = frame && frame->function ? frame->function
                                                                 : mp_site_function(site),
                              .srcline = mp_frame_text(profile, frame),
                              .dso = mp_site_dso(profile, site),
                              .data = name_data(profile, use->location)};
}

static int by_offset(const void *left, const void *right)
{
    const struct mp_access *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset - b->offset;
    if (a->tid != b->tid)
        return MP_COMPARE(a->tid, b->tid);
    return a->samples != b->samples ? MP_COMPARE(b->samples, a->samples) : MP_COMPARE(a->ip, b->ip);
}

static const char *name_object(struct mp_profile *profile, const struct mp_case *c)
{
    uint64_t offset;
    const char *symbol = mp_location_symbol(profile, c->uses[0].location, &offset);
    if (symbol)
        return mp_profile_text(profile, "%s, global", symbol);
    return c->candidate->mapping ? mp_map_name(profile, c->candidate->mapping) : NULL;
}

static enum mp_distance usual_distance(const struct mp_candidate *candidate)
{
    uint64_t total = 0;
    for (int i = 0; i < MP_DISTANCE_COUNT; i++)
        total += candidate->distances[i];
    int distance = MP_OTHER_SOCKET;
    while (distance && (uint64_t)candidate->distances[distance] * 10 <= total)
        distance--;
    return distance;
}

static void add_finding(struct mp_profile *profile, struct mp_case *c, double total,
                        struct mp_contention *out)
{
    const struct mp_candidate *candidate = c->candidate;
    for (size_t i = 0; i < c->use_count; i++)
        refine_use(profile, &c->uses[i],
                   candidate->stride ? candidate->stride : profile->line_size);
    qsort(c->uses, c->use_count, sizeof(*c->uses), weightiest_first);
    while (c->use_count > 1 && !c->uses[c->use_count - 1].samples &&
           !c->uses[c->use_count - 1].hits)
        c->use_count--; /* on a path that may never have been taken */
    struct mp_touch touches[MP_MAX_TOUCHES];
    size_t judged = MP_MIN(c->use_count, MP_MAX_TOUCHES);
    enum mp_verdict verdict = judge(profile, c, touches, judged);
    /* Threads that walk the same elements of an array need not be at the same one at once. */
    if (candidate->pattern && verdict != MP_FALSE_SHARING && !c->confirmed && !candidate->dense)
        return;
    struct mp_finding *finding = mp_vec_push(
        &out->findings,
        {.address = mp_location_address(&profile->machine, candidate->location),
         .location = candidate->location,
         .pid = mp_granule_of(&profile->machine, candidate->location)->pid,
         .node = candidate->node,
         .verdict = verdict,
         .distance = usual_distance(candidate),
         .cost = c->cost / total,
         .share = (c->weight + c->charged) / total,

         .remote_hitm = candidate->remote_hitm,
         .peer = candidate->peer,
         .probes = candidate->probes,
         .confirmations = candidate->positive,
         .span = candidate->span,
         .stride = candidate->stride,
         .object = name_object(profile, c),
         .access_count = c->use_count,
         .accesses = mp_arena_alloc(&out->arena, c->use_count * sizeof(struct mp_access))});
    for (size_t i = 0; i < c->use_count; i++) {
        finding->accesses[i] = describe_use(profile, &c->uses[i], total);
        finding->accesses[i].verdict =
            i < judged && verdict != MP_UNPROVEN ? touches[i].verdict : MP_UNPROVEN;
        finding->samples += c->uses[i].samples;
        finding->stalls += finding->accesses[i].stalls;
        finding->hitm += c->uses[i].hitm;
        finding->sizes_unknown |= !c->uses[i].size;
    }
    qsort(finding->accesses, finding->access_count, sizeof(*finding->accesses), by_offset);
}

static bool is_listed(const struct mp_profile *profile, const struct mp_case *c, double total)
{
    const struct mp_totals *totals = &profile->totals;
    uint64_t transfers = 0;
    for (size_t i = 0; i < c->use_count; i++)
        transfers += c->uses[i].transfers;
    return c->cost >= LISTED_COST * total ||
           (transfers && (double)transfers >=
                             LISTED_TRANSFERS *
                                 (double)(totals->local_hitm + totals->remote_hitm + totals->peer));
}

static int costliest_first(const void *left, const void *right)
{
    const struct mp_finding *a = left, *b = right;
    return a->cost != b->cost ? MP_COMPARE(b->cost, a->cost) : MP_COMPARE(a->location, b->location);
}

struct mp_error *mp_contention_find(struct mp_profile *profile,
                                    const struct mp_contention_options *options,
                                    struct mp_contention *out)
{
    *out = (struct mp_contention){0};
    if (!(profile->sample_type & PERF_SAMPLE_ADDR) || profile->measure == MP_MEASURE_PERIOD)
        return mp_error(
            MP_ERROR_UNSUPPORTED,
            "%s has no samples of memory accesses. Record with memprof record or perf c2c record.",
            profile->reader.name);
    MP_AUTO(evidence_deinit)
    struct mp_evidence evidence = {.profile = profile,
                                   .lines = MP_TABLE(struct mp_line, 1),
                                   .streams = MP_TABLE(struct mp_stream, 2),
                                   .uses = MP_TABLE(struct mp_use, 3),
                                   .groups = MP_TABLE(struct mp_stall_group, 1),
                                   .links = MP_TABLE(struct mp_link, 2),
                                   .runners = MP_TABLE(struct mp_runner, 1)};
    mp_survey(&evidence);
    mp_find_patterns(&evidence);
    if (evidence.candidates.count)
        mp_gather(&evidence);
    out->lines = evidence.lines.count;
    out->shared_lines = evidence.shared_lines;
    out->stores_charged = evidence.store_charges;

    MP_AUTOFREE struct mp_case *cases = mp_zalloc(evidence.candidates.count, sizeof(*cases));
    deal_uses(&evidence, cases);
    mp_weigh(&evidence, cases, evidence.candidates.count);
    double total = (double)MP_MAX(profile->totals.weight + evidence.store_charges, 1);
    for (struct mp_case *c = cases; c < cases + evidence.candidates.count; c++) {
        if (!c->use_count || (c->cost <= 0 && !c->confirmed))
            continue;
        if (options->show_all || is_listed(profile, c, total))
            add_finding(profile, c, total, out);
        else
            out->minor++;
    }
    mp_vec_sort(&out->findings, costliest_first);
    return NULL;
}

void mp_contention_deinit(struct mp_contention *contention)
{
    mp_vec_deinit(&contention->findings);
    mp_arena_deinit(&contention->arena);
}

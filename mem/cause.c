#include "mem/cause.h"

#include "base/memory.h"

/* The entries of a large second-level TLB. */
#define TLB_ENTRIES 4096
/* The smallest page. Above it, physical addresses spread lines evenly over a cache's sets. */
#define SMALL_PAGE 4096
/* A core gets the use of no more than this many times its L2 in a cache that it shares. */
#define SHARED_CACHE_PART 16
/* Data has outgrown a cache at this many times its size: half of all lookups then miss. */
#define OUTGROWN 2
/* Lines conflict if they can use no more than one set in this many. */
#define CONFLICT_PART 8
/* A core overlaps the misses of about ten laps. Laps that are longer do not fit in its window. */
#define SHORT_LAP 32
/* The pages of a column that is no longer than this stay in the first TLB, and its lines in L1. */
#define SHORT_COLUMN 64
/* A prefetcher follows this many rows at once, if they come from memory. */
#define PREFETCHED_ROWS 16
/* With more instructions for each line, a stream takes longer to process than to prefetch. */
#define BUSY_LINE 64
/* Bytes a second. One core streams faster than this from any memory. */
#define SLOWEST_STREAM 3e9
/* Splitting pays if it leaves less than half of the lines, or a quarter of the bytes. */
#define POOR_LINE_USE 0.45
#define SPARSE_PART 4
/* No jump follows a pointer by chance, but a loop may have changed many before they are read. */
#define SOME_LINKS 0.25
/* Of a stream's measured weight: the part that makes a kind of miss matter, and dominate. */
#define SOME_MISSES 0.25
#define MOST_MISSES 0.5

static void suggest(struct mp_explanation *out, enum mp_remedy remedy)
{
    static const enum mp_cause causes[] = {MP_CAUSE_COLD_BYTES,   MP_CAUSE_LOOP_ORDER,
                                           MP_CAUSE_SET_CONFLICT, MP_CAUSE_TLB,
                                           MP_CAUSE_LINKS,        MP_CAUSE_SERIAL_MISSES};
    for (size_t i = 0; i < out->remedy_count; i++)
        if (out->remedies[i] == remedy)
            return;
    out->cause = out->remedy_count ? out->cause : causes[remedy];
    out->remedies[out->remedy_count++] = remedy;
}

static void suggest_if(struct mp_explanation *out, bool helps, enum mp_remedy remedy)
{
    if (helps)
        suggest(out, remedy);
}

static uint64_t last_cache(const struct mp_caches *caches)
{
    return MP_MAX(MP_MIN(caches->last, SHARED_CACHE_PART * caches->l2), caches->l2);
}

/* Aligned addresses can use one set in this many, of any cache. */
static uint64_t set_spacing(const struct mp_stream_facts *facts)
{
    return MP_MAX(MP_MIN(facts->steps.alignment, SMALL_PAGE) / facts->caches.line, 1);
}

/* Whether the lines would fit in L1 or in L2, but not in the sets that they can use. */
static bool overfills_sets(const struct mp_stream_facts *facts)
{
    const uint64_t spacing = set_spacing(facts), sizes[] = {facts->caches.l1 / facts->caches.line,
                                                            facts->caches.l2 / facts->caches.line};
    bool overfills = false;
    for (size_t i = 0; i < MP_COUNT(sizes); i++)
        overfills |= facts->lines > sizes[i] / spacing && facts->lines <= sizes[i];
    return overfills && spacing >= CONFLICT_PART;
}

static bool crowds_a_set(const struct mp_stream_facts *facts)
{
    return facts->set_load > facts->caches.l1_ways;
}

/* A crowded set matters only if the loop was seen to come back to it. */
static bool stride_conflicts(const struct mp_stream_facts *facts)
{
    return overfills_sets(facts) || (crowds_a_set(facts) && facts->steps.trips);
}

/* Little data that misses is shared between cores, or was never used before: no fix here helps. */
static bool misses_l2(const struct mp_stream_facts *facts, uint64_t bytes)
{
    return facts->measured.levels_known
               ? facts->measured.beyond_l2 >= SOME_MISSES && bytes > facts->caches.l1
               : bytes > facts->caches.l2;
}

static bool misses_tlb(const struct mp_stream_facts *facts, const struct mp_explanation *out)
{
    if (facts->page_size >= 1 << 20)
        return false;
    return facts->measured.tlb_known ? facts->measured.tlb_missed >= SOME_MISSES
                                     : out->pages > TLB_ENTRIES;
}

static bool is_sparse(const struct mp_stream_facts *facts)
{
    return facts->used && facts->used <= facts->element / SPARSE_PART;
}

/* Whether a prefetcher keeps up with it, because the loop has so much to do for each line. */
static bool is_busy(const struct mp_stream_facts *facts)
{
    const double lap_bytes = (double)facts->steps.stride * (double)MP_MAX(facts->unrolled, 1);
    return (double)facts->laps.length * (double)facts->caches.line > BUSY_LINE * lap_bytes ||
           facts->headway.least_speed < SLOWEST_STREAM;
}

static void explain_sequential(const struct mp_stream_facts *facts, struct mp_explanation *out)
{
    out->pattern =
        facts->steps.stride > facts->caches.line ? MP_PATTERN_STRIDED : MP_PATTERN_SEQUENTIAL;
    suggest_if(out, crowds_a_set(facts), MP_PAD_STRIDE);
    const bool from_memory = facts->measured.levels_known
                                 ? misses_l2(facts, facts->range)
                                 : facts->range > OUTGROWN * last_cache(&facts->caches);
    if (out->cause || !from_memory || is_busy(facts))
        return;
    out->cause = MP_CAUSE_BANDWIDTH;
    if (facts->line_use > 0 && facts->line_use < POOR_LINE_USE) {
        out->pattern = MP_PATTERN_STRIDED;
        suggest(out, MP_SPLIT_STRUCT);
    }
}

/* Each line is needed again in the next turn of the outer loop, if it is still there by then. */
static void explain_column(const struct mp_stream_facts *facts, struct mp_explanation *out)
{
    const struct mp_caches *caches = &facts->caches;
    const bool conflicts = stride_conflicts(facts);
    const bool wasteful =
        facts->line_use <= 0.5 &&
        facts->lines > (out->touched > last_cache(caches) ? PREFETCHED_ROWS : SHORT_COLUMN);
    const bool cached_once_padded =
        facts->lines <= caches->l1 / caches->line || out->touched <= last_cache(caches);
    suggest_if(out, conflicts && (cached_once_padded || facts->transposes), MP_PAD_STRIDE);
    suggest_if(out, wasteful && (conflicts || misses_l2(facts, out->touched / OUTGROWN)),
               MP_INTERCHANGE_LOOPS);
    suggest_if(out, conflicts, MP_PAD_STRIDE);
}

static void explain_strided(const struct mp_stream_facts *facts, struct mp_explanation *out)
{
    const bool far_apart = facts->steps.stride >= SMALL_PAGE;
    const bool conflicts = stride_conflicts(facts);
    const double kept = MP_MIN((double)out->touched * (double)set_spacing(facts), 0x1p60);
    const bool misses = misses_l2(facts, (uint64_t)kept) && facts->lines > SHORT_COLUMN;
    const bool wasteful =
        (facts->line_use > 0 && facts->line_use < POOR_LINE_USE) || is_sparse(facts);
    suggest_if(out, misses && facts->laps.addressing == MP_ADDRESS_LINKED && !wasteful, MP_FLATTEN);
    suggest_if(out, conflicts && (facts->steps.alignment >= SMALL_PAGE / 4 || !misses),
               MP_PAD_STRIDE);
    suggest_if(out, far_apart && !facts->in_struct && misses_tlb(facts, out), MP_HUGE_PAGES);
    suggest_if(out,
               misses && (facts->in_nodes || facts->laps.addressing == MP_ADDRESS_LINKED) &&
                   !is_sparse(facts),
               MP_FLATTEN);
    suggest_if(out, misses && wasteful, MP_SPLIT_STRUCT);
    suggest_if(out, far_apart && misses_tlb(facts, out), MP_HUGE_PAGES);
    if (!out->cause)
        explain_sequential(facts, out);
}

/* Whether a core cannot start the next lookup while it waits for this one. */
static bool waits_in_turn(const struct mp_stream_facts *facts)
{
    const struct mp_laps *laps = &facts->laps;
    return !laps->length || laps->length > SHORT_LAP || laps->calls || laps->nests ||
           laps->addressing == MP_ADDRESS_STEPPED || facts->steps.lingers ||
           facts->steps.gait == MP_GAIT_SEARCH;
}

static void explain_random(const struct mp_stream_facts *facts, struct mp_explanation *out)
{
    const struct mp_laps *laps = &facts->laps;
    const bool searches = facts->steps.gait == MP_GAIT_SEARCH;
    const bool chases = (laps->addressing == MP_ADDRESS_LINKED && !searches) ||
                        facts->steps.linked >= SOME_LINKS ||
                        (facts->in_nodes && laps->through_pointer);
    const bool chained = laps->addressing == MP_ADDRESS_CHAINED && !searches;
    const bool linked = chases || facts->in_nodes;
    const bool misses = misses_l2(facts, out->touched / (chases ? 1 : OUTGROWN));
    const bool splits = misses && facts->in_struct && !linked && is_sparse(facts) &&
                        facts->element > facts->caches.line;
    const bool fits_once_split =
        splits && facts->range / facts->element * facts->used <= last_cache(&facts->caches);
    out->pattern = chases ? MP_PATTERN_POINTER_CHASE : MP_PATTERN_RANDOM;
    suggest_if(out, overfills_sets(facts), MP_PAD_STRIDE);
    suggest_if(out, misses && linked, MP_FLATTEN);
    suggest_if(out, fits_once_split, MP_SPLIT_STRUCT);
    suggest_if(out, misses_tlb(facts, out) && facts->measured.tlb_missed >= MOST_MISSES,
               MP_HUGE_PAGES);
    const bool can_prefetch = misses && !chained && laps->addressing != MP_ADDRESS_LINKED &&
                              facts->steps.linked < SOME_LINKS && waits_in_turn(facts) &&
                              !laps->prefetches;
    /* Where the code does not show that the lookups are independent, that is only a hope. */
    suggest_if(out, can_prefetch && (laps->addressing || searches), MP_PREFETCH);
    suggest_if(out, misses_tlb(facts, out), MP_HUGE_PAGES);
    suggest_if(out, can_prefetch && out->cause, MP_PREFETCH);
    if (!out->cause && misses && out->touched > last_cache(&facts->caches))
        out->cause = MP_CAUSE_CAPACITY;
}

/* Without a pattern, only what the hardware measured can be said. */
static void explain_unknown(const struct mp_stream_facts *facts, struct mp_explanation *out)
{
    suggest_if(out, facts->measured.tlb_known && misses_tlb(facts, out), MP_HUGE_PAGES);
    if (!out->cause && facts->measured.from_memory >= MOST_MISSES && misses_l2(facts, facts->range))
        out->cause = MP_CAUSE_CAPACITY;
    out->undecided =
        !out->cause && misses_l2(facts, facts->range / OUTGROWN) && facts->laps.stride == 0;
}

struct mp_explanation mp_explain(const struct mp_stream_facts *facts)
{
    const struct mp_steps *steps = &facts->steps;
    const uint64_t line = facts->caches.line;
    struct mp_explanation out = {
        .touched = facts->lines * MP_MAX(facts->row_used, line),
        .pages = MP_MIN(facts->lines, facts->range / MP_MAX(facts->page_size, SMALL_PAGE) + 1)};
    /* The first store to a page waits for the kernel, or a hypervisor, whatever the layout. */
    const bool fills = facts->stores && facts->headway.one_pass;
    if (fills || (facts->measured.levels_known && facts->measured.beyond_l1 < SOME_MISSES &&
                  facts->measured.tlb_missed < SOME_MISSES))
        return out;
    switch (steps->gait) {
    case MP_GAIT_STILL: break;
    case MP_GAIT_UNKNOWN: explain_unknown(facts, &out); break;
    case MP_GAIT_INTERLEAVED:
        out.pattern = MP_PATTERN_STRIDED;
        suggest_if(&out, crowds_a_set(facts), MP_PAD_STRIDE);
        break;
    case MP_GAIT_STEADY:
        out.pattern = MP_PATTERN_STRIDED;
        /* A stride that is known only at run time, and misses, is the length of a row. */
        suggest_if(&out,
                   !steps->stride && facts->measured.beyond_l2 >= MOST_MISSES &&
                       misses_l2(facts, facts->range) && facts->headway.bytes_per_second <= 0,
                   MP_INTERCHANGE_LOOPS);
        if (!steps->stride)
            explain_unknown(facts, &out);
        else if (steps->stride < line)
            explain_sequential(facts, &out);
        else if (facts->row_used)
            explain_column(facts, &out);
        else
            explain_strided(facts, &out);
        break;
    case MP_GAIT_IRREGULAR:
    case MP_GAIT_SEARCH: explain_random(facts, &out); break;
    }
    if (out.cause == MP_CAUSE_LINKS && facts->laps.addressing == MP_ADDRESS_LINKED)
        out.pattern = MP_PATTERN_POINTER_CHASE;
    out.spacing = set_spacing(facts) >= CONFLICT_PART ? set_spacing(facts) : 1;
    return out;
}

const char *mp_pattern_name(enum mp_pattern pattern)
{
    static const char *const names[] = {NULL, "sequential", "strided", "random", "pointer-chase"};
    return names[pattern];
}

const char *mp_cause_name(enum mp_cause cause)
{
    static const char *const names[] = {NULL,         "set-conflict", "loop-order",
                                        "cold-bytes", "links",        "serial-misses",
                                        "tlb",        "bandwidth",    "capacity"};
    return names[cause];
}

const char *mp_remedy_name(enum mp_remedy remedy)
{
    static const char *const names[] = {"split-struct", "interchange-loops", "pad-stride",
                                        "huge-pages",   "flatten",           "prefetch"};
    return names[remedy];
}

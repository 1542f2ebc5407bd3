#include "base/digits.h"
#include "output/contention_sources.h"
#include "output/formats.h"
#include "output/summary.h"
#include "output/text.h"
#include "output/text/parallel_print.h"

#include <inttypes.h>

enum { INDENT = 4, MOST_ROWS = 16, FINDINGS_AT_ONCE = 2048 };

/* Accesses that would print alike. Many threads that do the same thing make one row. */
struct row {
    struct mp_access access;
    size_t position;
};

typedef MP_VEC(struct row) row_list;

static bool same_place(const struct mp_access *a, const struct mp_access *b)
{
    return a->offset == b->offset && a->size == b->size && a->op == b->op &&
           a->locked == b->locked && a->symbol == b->symbol && a->srcline == b->srcline &&
           a->data == b->data;
}

enum merging { MERGE_NOTHING, MERGE_WITHIN_THREADS, MERGE_ACROSS_THREADS };

static void merge_rows(const struct mp_finding *finding, enum merging merging, row_list *rows,
                       struct mp_arena *arena)
{
    rows->count = 0;
    for (const struct mp_access *access = finding->accesses;
         access < finding->accesses + finding->access_count; access++) {
        struct row *row = NULL;
        for (size_t i = rows->count; merging && i-- > 0 && !row &&
                                     rows->at[i].access.offset == access->offset &&
                                     i + 64 > rows->count;)
            if (same_place(&rows->at[i].access, access) &&
                (merging == MERGE_ACROSS_THREADS || rows->at[i].access.tid == access->tid))
                row = &rows->at[i];
        if (!row) {
            mp_vec_push(rows, {*access, rows->count});
            continue;
        }
        row->access.threads += row->access.tid != access->tid;
        row->access.tid = access->tid;
        mp_access_add(&row->access, access, arena);
    }
}

static int most_telling_first(const void *left, const void *right)
{
    const struct mp_access *a = left, *b = right;
    uint64_t first = a->samples + 4 * (a->hits + a->hitm),
             second = b->samples + 4 * (b->hits + b->hitm);
    return a->displayed != b->displayed ? MP_COMPARE(b->displayed, a->displayed)
                                        : MP_COMPARE(second, first);
}

static int by_position(const void *left, const void *right)
{
    return MP_COMPARE(((const struct row *)left)->position, ((const struct row *)right)->position);
}

static const char *place_of(const struct mp_access *access)
{
    return access->symbol ? access->symbol : access->dso ? access->dso : "several";
}

static struct mp_short_text bytes_text(const struct mp_access *access)
{
    struct mp_short_text out = {"~"};
    char *end = mp_put_decimal(out.text + access->inferred, access->offset);
    if (access->size > 1)
        mp_put_decimal(stpcpy(end, "-"), access->offset + access->size - 1U);
    else if (!access->size)
        stpcpy(end, "-?");
    return out;
}

static void add_row(struct mp_grid *grid, const struct mp_finding *finding, const struct row *row,
                    bool names_differ, enum mp_display display)
{
    const struct mp_access *access = &row->access;
    mp_grid_put(grid, bytes_text(access).text);
    mp_grid_put(grid, access->data);
    struct mp_short_text tid = {0};
    mp_put_decimal(tid.text, access->tid);
    if (access->threads > 1)
        mp_grid_add(grid, "%u threads", access->threads);
    else if (names_differ && access->comm)
        mp_grid_add(grid, "%s (%s)", access->comm, tid.text);
    else
        mp_grid_put(grid, tid.text);
    mp_grid_put(grid, access->locked ? "atomic" : mp_op_name(access->op));
    bool shared = access->verdict == MP_TRUE_SHARING;
    mp_grid_put(grid, finding->verdict != MP_MIXED || !access->verdict ? ""
                      : shared                                         ? "true"
                                                                       : "false");
    struct mp_short_text share = mp_percent(access->share + access->stalls);
    if (access->stalls > MP_MAX(access->share / 20, 0.0005))
        mp_grid_add(grid, "~%s", share.text);
    else
        mp_grid_put(grid, share.text);
    mp_grid_put(grid, access->samples ? mp_count(access->samples).text : "probe");
    mp_grid_put(grid, display || finding->hitm
                          ? mp_count(display ? access->displayed : access->hitm).text
                          : "");
    mp_grid_put(grid, mp_nodes_text(access, &grid->arena));
    if (access->caller)
        mp_grid_add(grid, "%s < %s", place_of(access), access->caller);
    else
        mp_grid_put(grid, place_of(access));
    mp_grid_put(grid, access->srcline);
}

static void print_chains(FILE *out, const struct mp_access *access)
{
    if (!access->chain_count)
        return;
    fputc('\n', out);
    mp_paragraph(out, INDENT, "Samples by call chain: %s at %u, %s %u%s, in %s%s%s",
                 access->locked ? "atomic" : mp_op_name(access->op), access->offset,
                 access->threads > 1 ? "by" : "thread",
                 access->threads > 1 ? access->threads : access->tid,
                 access->threads > 1 ? " threads" : "", place_of(access),
                 access->srcline ? " " : "", access->srcline ? access->srcline : "");
    mp_chains_print(out, access, INDENT);
}

static void print_accesses(FILE *out, const struct mp_finding *finding,
                           const struct mp_contention_options *options)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOVEC row_list rows = {0};
    merge_rows(finding, options->coalesce ? MERGE_NOTHING : MERGE_WITHIN_THREADS, &rows, &arena);
    if (rows.count > MOST_ROWS / 2 && !options->coalesce)
        merge_rows(finding, MERGE_ACROSS_THREADS, &rows, &arena);
    size_t omitted = options->coalesce ? 0 : rows.count - MP_MIN(rows.count, MOST_ROWS);
    if (omitted) {
        mp_vec_sort(&rows, most_telling_first);
        rows.count -= omitted;
        mp_vec_sort(&rows, by_position);
    }
    struct mp_grid grid;
    mp_grid_init(
        &grid, "lSsllrrrlsS",
        mp_arena_format(&arena,
                        "bytes,data,thread,access,kind,share,samples,%s,node:samples,where,line",
                        mp_display_title(options->display)));
    bool names_differ = false;
    mp_vec_each (row, &rows)
        names_differ |= row->access.comm != rows.at[0].access.comm;
    mp_vec_each (row, &rows)
        add_row(&grid, finding, row, names_differ, options->display);
    mp_grid_print(&grid, out, INDENT);
    if (omitted)
        fprintf(out, "%*sand %zu lesser row%s: see --format json\n", INDENT, "", omitted,
                mp_plural(omitted));
    mp_vec_each (row, &rows)
        print_chains(out, &row->access);
}

static void add_threads(struct mp_grid *grid, const uint32_t *tids)
{
    size_t count = 0;
    while (tids[count])
        count++;
    if (count > 2)
        mp_grid_add(grid, "%zu threads", count);
    else
        mp_grid_add(grid,
                    count == 2 ? "%u, %u"
                    : count    ? "%u"
                               : "%.0u",
                    tids[0], count ? tids[1] : 0);
}

static void add_remark(struct mp_grid *grid, const char *bytes, const char *remark)
{
    for (size_t i = 0; i < strlen(grid->layout); i++)
        mp_grid_put(grid, i == 0 ? bytes : i == 1 ? remark : "");
}

/* The members on the finding's line, and a few to either side. */
static void print_layout(FILE *out, const struct mp_finding *finding, uint64_t line_size)
{
    const struct mp_layout_of *layout = &finding->layout;
    if (layout->count < 2)
        return;
    mp_paragraph(out, INDENT, "%s (%s), %" PRIu64 " bytes:", layout->type, layout->declared,
                 layout->size);
    struct mp_grid grid;
    mp_grid_init(&grid, "lssll", "offset,member,type,written by,read by");
    uint64_t line = UINT64_MAX, home = (finding->accesses[0].address & -line_size) - line_size / 2;
    bool skipping = false;
    for (const struct mp_member *member = layout->members; member < layout->members + layout->count;
         member++) {
        uint64_t start = layout->address + member->offset;
        bool far = layout->count > MOST_ROWS &&
                   (start + member->size <= home || start >= home + 2 * line_size);
        if (far && !skipping)
            add_remark(&grid, "", "...");
        if ((skipping = far))
            continue;
        if (start / line_size != line && (line != UINT64_MAX || start % line_size == 0))
            add_remark(&grid, "------", "-- new line --");
        line = start / line_size;
        mp_grid_add(&grid, "%" PRIu64, member->offset);
        mp_grid_put(&grid, member->name ? member->name : "(base or anonymous)");
        mp_grid_put(&grid, member->type);
        add_threads(&grid, member->writers);
        add_threads(&grid, member->readers);
    }
    mp_grid_print(&grid, out, INDENT + 2);
    fputc('\n', out);
}

static void print_origins(FILE *out, const struct mp_finding *finding)
{
    const struct mp_origin *last = NULL;
    for (size_t i = 0, shown = 0; i < finding->access_count && shown < 3; i++) {
        const struct mp_origin *origin = finding->accesses[i].origin;
        if (!origin || origin == last || !origin->call_count)
            continue;
        MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
        const char *text = mp_arena_format(&arena, "Allocated in %s%s%s", origin->calls[0],
                                           origin->call_count > 1 ? " < " : "",
                                           origin->call_count > 1 ? origin->calls[1] : "");
        fprintf(out, "%*s%s\n", INDENT, "",
                mp_shorten(&arena, mp_clean(&arena, text), MP_PAGE_WIDTH - INDENT));
        last = origin;
        shown++;
    }
}

static void print_explanation(FILE *out, const struct mp_finding *finding)
{
    mp_paragraph(out, INDENT, "%s", finding->advice);
    if (finding->stalls > finding->share / 20)
        mp_paragraph(out, INDENT,
                     "~%s was sampled on later instructions, and is inferred to be waiting for "
                     "this line.",
                     mp_percent(finding->stalls).text);
    if (finding->distance == MP_SAME_CORE)
        mp_paragraph(out, INDENT,
                     "These CPUs are listed as threads of one core. If they are, the line never "
                     "leaves that core, and "
                     "costs much less here than it would between cores.");
    if (finding->sizes_unknown)
        mp_paragraph(out, INDENT,
                     "Where the size is unknown (-?), the verdict rests on start offsets alone.");
}

static void print_finding(FILE *out, const struct mp_profile *profile,
                          const struct mp_finding *finding,
                          const struct mp_contention_options *options, size_t rank, bool neighbours)
{
    static const char *const distances[] = {"", ", between SMT siblings", ", within one L3",
                                            ", within one socket", ", across sockets"};
    static const char *const titles[] = {"UNPROVEN", "FALSE SHARING", "TRUE SHARING",
                                         "MIXED SHARING"};
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    int used = fprintf(out, "\n#%-2zu %s  up to %s of %s", rank,
                       neighbours ? "ADJACENT LINES" : titles[finding->verdict],
                       mp_percent(finding->cost).text, mp_measure_phrase(profile));
    if (finding->object) {
        const char *object =
            mp_shorten(&arena, mp_clean(&arena, finding->object), MP_PAGE_WIDTH - INDENT);
        fprintf(out, (size_t)used + 2 + mp_width(object) <= MP_PAGE_WIDTH ? "   %s" : "\n    %s",
                object);
    }
    fprintf(out, "\n%*s", INDENT, "");
    if (finding->span)
        fprintf(out, "every %" PRIu64 " bytes over %s from", finding->stride,
                mp_size(finding->span).text);
    fprintf(out, "%s %#" PRIx64, finding->span ? "" : "line", finding->address);
    if (finding->lines > 1)
        fprintf(out, " and %s more like it", mp_count(finding->lines - 1).text);
    if (finding->node >= 0)
        fprintf(out, ", node %d", finding->node);
    fputs(distances[finding->distance], out);
    fprintf(out,
            finding->span || finding->lines > 1 || finding->hitm ? "\n    %s sample%s"
                                                                 : "; %s sample%s",
            mp_count(finding->samples).text, mp_plural(finding->samples));
    if (finding->hitm)
        fprintf(out, ", %s HITM", mp_count(finding->hitm).text);
    if (finding->remote_hitm)
        fprintf(out, " (%s remote)", mp_count(finding->remote_hitm).text);
    if (finding->peer)
        fprintf(out, ", %s from a peer", mp_count(finding->peer).text);
    if (finding->confirmations)
        fprintf(out, "; seen in %" PRIu64 " of %" PRIu64 " probes", finding->confirmations,
                finding->probes);
    fputs("\n\n", out);
    print_accesses(out, finding, options);
    fputc('\n', out);
    mp_nodes_print(out, finding, INDENT);
    print_layout(out, finding, profile->line_size);
    print_origins(out, finding);
    print_explanation(out, finding);
    if (finding->accepted)
        mp_paragraph(out, INDENT, "A suppression accepts this finding.");
}

struct listing {
    const struct mp_profile *profile;
    const struct mp_contention *contention;
};

static void print_findings(FILE *out, const void *context, size_t first, size_t end)
{
    const struct listing *listing = context;
    for (size_t i = first; i < end; i++)
        print_finding(out, listing->profile, &listing->contention->findings.at[i],
                      &listing->contention->options, i + 1, false);
}

static void print_nothing(FILE *out, const struct mp_profile *profile,
                          const struct mp_contention *contention)
{
    const struct mp_totals *totals = &profile->totals;
    const char *why = totals->threads < 2
                          ? "Only one thread was sampled, and it takes two to contend."
                      : !contention->shared_lines
                          ? "No line that a thread writes was seen in use by another."
                          : "Some are written and shared, but change hands too seldom to matter.";
    fputc('\n', out);
    if (totals->samples < MP_FEW_SAMPLES)
        mp_paragraph(out, 0,
                     "Too few samples to judge. Let the program run for half a second or more, or "
                     "raise -F.");
    else if (mp_contention_blindness(profile, 0))
        mp_paragraph(out, 0, "No contention found, but this run could not show any: %s.",
                     mp_contention_blindness(profile, 0));
    else if (contention->minor_cost >= MP_LISTED_COST)
        mp_paragraph(out, 0,
                     "Contention is spread thinly: none of the %s cache lines sampled stands out. "
                     "See what they have in common with: memprof report --sort snoop,symbol",
                     mp_count(contention->lines).text);
    else
        mp_paragraph(out, 0,
                     "No contention found on the %s cache line%s sampled, with %s probe%s. %s",
                     mp_count(contention->lines).text, mp_plural(contention->lines),
                     mp_count(totals->probes).text, mp_plural(totals->probes), why);
    if (!mp_contention_blindness(profile, MP_FEW_SAMPLES) && mp_few_busy_cpus(profile) > 0)
        mp_paragraph(out, 0,
                     "The threads kept only %.1f CPUs busy, so they had little chance to contend. "
                     "If other work crowded the machine, record again.",
                     mp_few_busy_cpus(profile));
}

static void print_caveats(FILE *out, const struct mp_profile *profile,
                          const struct mp_contention *contention)
{
    static const char *const causes[] = {[MP_PROBING_OFF] = "were turned off",
                                         [MP_PROBING_REFUSED] = "were refused by the kernel",
                                         [MP_PROBING_TAKEN] = "were all taken, as by a debugger"};
    uint64_t probing = profile->run.probing;
    if (probing < MP_COUNT(causes) && causes[probing]) {
        fputc('\n', out);
        mp_paragraph(
            out, 0,
            "Watchpoints %s, so no probe could confirm this report. It can miss a writer that "
            "is seldom sampled, and can take threads that alternate quickly for contenders.",
            causes[probing]);
    }
    if (contention->undisplayed) {
        fputc('\n', out);
        mp_paragraph(
            out, 0,
            "%s line%s with signs of contention had no %s sample%s. Leave out -d to see all.",
            mp_count(contention->undisplayed).text, mp_plural(contention->undisplayed),
            mp_display_title(contention->options.display),
            profile->measure == MP_MEASURE_TIME ? ", which only a hardware engine gives" : "");
    }
    if (contention->minor)
        fprintf(out, "\n%s more line%s too little to list (%s in all): see --show-all.\n",
                mp_count(contention->minor).text, contention->minor == 1 ? " costs" : "s cost",
                mp_percent(contention->minor_cost).text);
    if (contention->stores_charged && contention->findings.count)
        fprintf(out,
                "\nA store to a shared line has no measured latency, and is charged %d cycles (%d "
                "if it hit L1).\n",
                MP_STORE_MISS_CHARGE, MP_STORE_HIT_CHARGE);
}

void mp_contention_print_remarks(FILE *out, const struct mp_profile *profile,
                                 const struct mp_contention *contention)
{
    if (!contention->findings.count && !contention->undisplayed)
        print_nothing(out, profile, contention);
    print_caveats(out, profile, contention);
}

void mp_contention_text(FILE *out, const struct mp_profile *profile,
                        const struct mp_contention *contention)
{
    const struct mp_totals *totals = &profile->totals;
    mp_summary_text(out, profile);
    if (contention->options.statistics) {
        mp_statistics_print(out, profile, contention);
        return;
    }
    if (profile->measure == MP_MEASURE_LATENCY)
        mp_paragraph(out, 0,
                     "%s loads, %s stores, %s locked. HITM: %s local, %s remote. From a peer: %s.",
                     mp_count(totals->loads).text, mp_count(totals->stores).text,
                     mp_count(totals->locked).text, mp_count(totals->local_hitm).text,
                     mp_count(totals->remote_hitm).text, mp_count(totals->peer).text);
    mp_print_in_parallel(out, print_findings, &(struct listing){profile, contention},
                         contention->findings.count, FINDINGS_AT_ONCE);
    if (!contention->findings.count && !contention->undisplayed)
        print_nothing(out, profile, contention);
    if (contention->neighbours.count) {
        fputc('\n', out);
        mp_paragraph(out, 0,
                     "Weaker findings: these threads use separate lines of one %" PRIu64
                     "-byte pair. That costs only where a "
                     "prefetcher fetches such pairs, and usually far less than the bound. Time a "
                     "fix to find out.",
                     2 * profile->line_size);
    }
    for (size_t i = 0; i < contention->neighbours.count; i++)
        print_finding(out, profile, &contention->neighbours.at[i], &contention->options,
                      contention->findings.count + i + 1, true);
    print_caveats(out, profile, contention);
}

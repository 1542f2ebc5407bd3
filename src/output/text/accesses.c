#include "output/text/accesses.h"

#include "base/digits.h"
#include "output/numbers.h"
#include "output/text/grid.h"
#include "output/text/paragraph.h"
#include "output/wording.h"

enum { MOST_ROWS = 16, MOST_CHAINS = 3, MOST_CALLERS = 12 };

const char *mp_display_title(enum mp_display display)
{
    static const char *const titles[] = {"HITM", "HITM", "local HITM", "remote HITM", "peer"};
    return titles[display];
}

/*
 * A row merges accesses that would print alike, such as those of many threads that do the same
 * thing.
 */
struct row {
    struct mp_access access;
    size_t position;
    bool has_gaps;       /* its range of bytes holds other data too */
    uint64_t weightiest; /* the evidence of the access whose place it shows */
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
    mp_array_each (access, finding->accesses, finding->access_count) {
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

static bool is_element(const struct mp_access *access)
{
    return access->member && strstr(access->member, "[*]");
}

static void widen_row(struct row *row, const struct mp_access *access, struct mp_arena *arena)
{
    struct mp_access *sum = &row->access;
    const uint64_t evidence = access->samples + access->hits;
    row->has_gaps |= access->offset > sum->offset + sum->size;
    sum->size = (uint16_t)MP_MAX(sum->size, access->offset + MP_MAX(access->size, 1) - sum->offset);
    sum->data = sum->data == access->data ? sum->data : sum->member;
    sum->op |= access->op;
    sum->locked |= access->locked;
    sum->inferred &= access->inferred;
    sum->verdict = sum->verdict == access->verdict ? sum->verdict : MP_UNPROVEN;
    if (evidence > row->weightiest) {
        row->weightiest = evidence;
        sum->symbol = access->symbol;
        sum->caller = access->caller;
        sum->srcline = access->srcline;
        sum->dso = access->dso;
    }
    mp_access_add(sum, access, arena);
}

/*
 * Gives each member of an array's elements one row for each thread, or one for all of them. It
 * shows the place of the most samples. Tells whether any two threads' ranges of bytes overlap.
 */
static bool merge_elements(const struct mp_finding *finding, bool across_threads, row_list *rows,
                           struct mp_arena *arena)
{
    MP_AUTO(mp_table_deinit) struct mp_table keys = MP_TABLE(uint64_t[3], 3);
    MP_AUTO(mp_table_deinit) struct mp_table threads = MP_TABLE(uint64_t[2], 2);
    bool overlap = false;
    rows->count = 0;
    mp_array_each (access, finding->accesses, finding->access_count) {
        const bool element = is_element(access);
        const size_t index =
            mp_table_index(&keys, mp_table_get(&keys, MP_KEY((uintptr_t)access->member,
                                                             element ? 0 : access->offset + 1U,
                                                             across_threads ? 0 : access->tid)));
        const size_t known = threads.count;
        mp_table_get(&threads, MP_KEY(index, access->tid));
        if (index == rows->count) {
            mp_vec_push(rows, {*access, index, .weightiest = access->samples + access->hits});
            continue;
        }
        rows->at[index].access.threads += threads.count > known;
        widen_row(&rows->at[index], access, arena);
        for (size_t i = index + 1; i < MP_MIN(rows->count, index + MOST_ROWS); i++)
            overlap |= rows->at[i].access.member == access->member && element;
    }
    return overlap;
}

static void choose_rows(const struct mp_finding *finding, row_list *rows, struct mp_arena *arena)
{
    bool arrays = false, locks = false;
    mp_array_each (access, finding->accesses, finding->access_count) {
        arrays |= is_element(access) && !finding->span;
        locks |= is_element(access) && access->on_lock && finding->verdict == MP_FALSE_SHARING;
    }
    merge_rows(finding, MERGE_WITHIN_THREADS, rows, arena);
    if (rows->count > MOST_ROWS / 2)
        merge_rows(finding, MERGE_ACROSS_THREADS, rows, arena);
    if (arrays && (locks || rows->count > MOST_ROWS / 2) &&
        (locks || merge_elements(finding, false, rows, arena) || rows->count > MOST_ROWS / 2))
        merge_elements(finding, true, rows, arena);
}

static int most_evidence_first(const void *left, const void *right)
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
    mp_grid_add(grid, "%s%s", row->has_gaps ? "in " : "", bytes_text(access).text);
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

static void print_chain_samples(FILE *out, const struct mp_access *access, size_t indent)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    uint64_t others = 0;
    for (size_t k = 0; k < access->chain_count; k++) {
        const struct mp_chain_samples *chain = &access->chains[k];
        const char *text = "";
        if (k >= MOST_CHAINS) {
            others += chain->samples;
            continue;
        }
        for (size_t i = 0; i < MP_MIN(chain->depth, MOST_CALLERS + 1); i++)
            text = mp_arena_format(&arena, "%s%s%s", text, i ? " < " : "",
                                   i < MOST_CALLERS ? chain->functions[i] : "...");
        int used = fprintf(out, "%*s%7s  ", (int)indent, "", mp_count(chain->samples).text);
        mp_continue_paragraph(out, (size_t)MP_MAX(used, 0), text);
    }
    if (others)
        fprintf(out, "%*s%7s  by other chains\n", (int)indent, "", mp_count(others).text);
}

static void print_chains(FILE *out, const struct mp_access *access, size_t indent)
{
    if (!access->chain_count)
        return;
    fputc('\n', out);
    mp_paragraph(out, indent, "Samples by call chain: %s at %u, %s %u%s, in %s%s%s",
                 access->locked ? "atomic" : mp_op_name(access->op), access->offset,
                 access->threads > 1 ? "by" : "thread",
                 access->threads > 1 ? access->threads : access->tid,
                 access->threads > 1 ? " threads" : "", place_of(access),
                 access->srcline ? " " : "", access->srcline ? access->srcline : "");
    print_chain_samples(out, access, indent);
}

void mp_accesses_print(FILE *out, const struct mp_finding *finding,
                       const struct mp_contention_options *options, size_t indent)
{
    MP_AUTO(mp_arena_deinit) struct mp_arena arena = {0};
    MP_AUTOVEC row_list rows = {0};
    if (options->coalesce)
        merge_rows(finding, MERGE_NOTHING, &rows, &arena);
    else
        choose_rows(finding, &rows, &arena);
    size_t omitted = options->coalesce ? 0 : rows.count - MP_MIN(rows.count, MOST_ROWS);
    if (omitted) {
        mp_vec_sort(&rows, most_evidence_first);
        rows.count -= omitted;
        mp_vec_sort(&rows, by_position);
    }
    struct mp_grid grid;
    mp_grid_init(
        &grid, "lSsllrrrlsS",
        mp_arena_format(&arena,
                        "bytes,data,thread,access,kind,share,samples,%s,node:samples,where,line",
                        mp_display_title(options->display)));
    grid.spare = "samples,where,access,node:samples";
    bool names_differ = false;
    mp_vec_each (row, &rows)
        names_differ |= row->access.comm != rows.at[0].access.comm;
    mp_vec_each (row, &rows)
        add_row(&grid, finding, row, names_differ, options->display);
    mp_grid_print(&grid, out, indent);
    if (omitted)
        mp_paragraph(out, indent, "and %zu lesser row%s: see --format json", omitted,
                     mp_plural(omitted));
    mp_vec_each (row, &rows)
        print_chains(out, &row->access, indent);
}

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
    merge_rows(finding, options->coalesce ? MERGE_NOTHING : MERGE_WITHIN_THREADS, &rows, &arena);
    if (rows.count > MOST_ROWS / 2 && !options->coalesce)
        merge_rows(finding, MERGE_ACROSS_THREADS, &rows, &arena);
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
    bool names_differ = false;
    mp_vec_each (row, &rows)
        names_differ |= row->access.comm != rows.at[0].access.comm;
    mp_vec_each (row, &rows)
        add_row(&grid, finding, row, names_differ, options->display);
    mp_grid_print(&grid, out, indent);
    if (omitted)
        fprintf(out, "%*sand %zu lesser row%s: see --format json\n", (int)indent, "", omitted,
                mp_plural(omitted));
    mp_vec_each (row, &rows)
        print_chains(out, &row->access, indent);
}

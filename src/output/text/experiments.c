#include "output/text/experiments.h"

#include "output/gains.h"
#include "output/text/grid.h"
#include "output/text/paragraph.h"

#include <inttypes.h>

static void print_what_cost_is(FILE *out, const struct mp_contention *contention)
{
    bool shown = false;
    mp_vec_each (finding, &contention->findings)
        shown |= finding->gain.state != MP_GAIN_MEASURED;
    if (!shown)
        return;
    fputc('\n', out);
    mp_paragraph(
        out, 0,
        "\"Up to\" is the time on a line that its transfers can explain. A fix often saves "
        "less, and sometimes more.%s",
        mp_was_measured(&contention->summary)
            ? ""
            : " To learn what each fix saves, record with --measure.");
}

static void print_progress(FILE *out, const struct mp_run *run)
{
    static const char *const troubles[] = {
        [MP_PROGRESS_MISSING] =
            "was not found in the program or its libraries. Check its name, and "
            "that it is not inlined or stripped",
        [MP_PROGRESS_UNCALLED] = "was never called during an experiment. Name one that the threads "
                                 "call at least some hundred times a second",
        [MP_PROGRESS_TOO_FREQUENT] =
            "is called too often to be counted without slowing the threads. "
            "Name one of its callers"};
    if (run->progress >= MP_COUNT(troubles) || !troubles[run->progress])
        return;
    fputc('\n', out);
    mp_paragraph(out, 0, "The function of --progress %s. Any figure here rests on other counters.",
                 troubles[run->progress]);
}

static void print_slowdowns(FILE *out, const struct mp_experiments *experiments)
{
    if (!experiments->slowdowns.count)
        return;
    fputc('\n', out);
    mp_paragraph(out, 0,
                 "No finding explains %.0f%% of CPU time (measured: %s) that the threads lose to "
                 "each other. They may compete for memory bandwidth, a cache or an SMT core, or "
                 "share a line that was missed. These instructions suffer most:",
                 100 * experiments->unexplained.share.estimate,
                 mp_gain_range(experiments->unexplained).text);
    struct mp_grid grid;
    mp_grid_init(&grid, "rlss", "share,instruction,where,line");
    mp_vec_each (slowdown, &experiments->slowdowns) {
        mp_grid_add(&grid, "~%s", mp_percent(slowdown->share).text);
        mp_grid_add(&grid, "%#" PRIx64, slowdown->ip);
        mp_grid_put(&grid, slowdown->symbol ? slowdown->symbol : slowdown->dso);
        mp_grid_put(&grid, slowdown->srcline);
    }
    fputc('\n', out);
    mp_grid_print(&grid, out, 4);
}

/* With findings, each gives its own reason. */
static void print_outcome(FILE *out, const struct mp_contention *contention)
{
    const struct mp_experiments *experiments = &contention->experiments;
    const struct mp_gain rest = experiments->unexplained;
    if (contention->findings.count || experiments->slowdowns.count ||
        contention->summary.totals.threads < 2)
        return;
    const char *remedy = mp_gain_remedy(rest, &contention->summary.run);
    fputc('\n', out);
    if (rest.state == MP_GAIN_MEASURED)
        mp_paragraph(out, 0,
                     "The threads lose no clear part of their time to each other (measured: %s).",
                     mp_gain_range(rest).text);
    else
        mp_paragraph(out, 0, "What the threads lose to each other was not measured: %s. %s",
                     mp_gain_reason(rest), rest.state != MP_GAIN_WAITS && remedy ? remedy : "");
}

void mp_experiments_print(FILE *out, const struct mp_contention *contention)
{
    if (mp_was_measured(&contention->summary)) {
        print_slowdowns(out, &contention->experiments);
        print_outcome(out, contention);
        if (contention->experiments.ran)
            print_progress(out, &contention->summary.run);
    }
    print_what_cost_is(out, contention);
}

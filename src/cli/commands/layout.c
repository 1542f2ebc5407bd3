/* memprof layout: one struct's members, their heat, and a better order for them. */
#include "cli/commands/table.h"
#include "cli/job.h"
#include "cli/options/values.h"

static struct mp_error *run(struct mp_arguments *arguments, char **words)
{
    MP_AUTO(mp_job_deinit) struct mp_job job = {0};
    MP_AUTO(mp_layout_deinit) struct mp_layout layout = {0};
    MP_TRY(mp_job_init(&job, arguments));
    /* "struct net_stats" needs no quotes. */
    char *name = NULL;
    for (char **word = words; *word; word++)
        name = mp_arena_format(&arguments->arena, "%s %s", name ? name : "", *word);
    MP_TRY(mp_job_load(&job, arguments, (char *[]){NULL}));
    MP_TRY(mp_layout_build(&job.query, name ? mp_trim(name) : NULL, &layout));
    MP_TRY(mp_job_open_output(&job));
    job.format->layout(job.out, &layout);
    return mp_job_finish(&job, &layout.summary);
}

const struct mp_command mp_command_layout = {
    .name = "layout",
    .usage = "[OPTIONS] [TYPE]",
    .summary = "show a struct's members with their cost, and propose a better order",
    .examples = "  memprof layout struct particle\n"
                "  memprof layout              # the costliest struct\n"
                "  memprof layout Order --format html -o order.html\n",
    .options = {mp_input_options, mp_trace_options, mp_filter_options},
    .formats = "text, json or html",
    .run = run,
};

/* memprof annotate: one function's source and instructions, with their memory cost. */
#include "cli/commands/table.h"
#include "cli/job.h"
#include "cli/options/values.h"

static struct mp_error *run(struct mp_arguments *arguments, char **words)
{
    MP_AUTO(mp_job_deinit) struct mp_job job = {0};
    MP_AUTO(mp_annotation_deinit) struct mp_annotation annotation = {0};
    MP_TRY(mp_job_init(&job, arguments));
    if (words[0] && words[1])
        return mp_error(
            MP_ERROR_USAGE,
            "memprof annotate takes one function. Put quotes around a name with spaces.");
    MP_TRY(mp_job_load(&job, arguments, (char *[]){NULL}));
    MP_TRY(mp_annotate(&job.query, *words ? mp_trim(*words) : NULL, &annotation));
    MP_TRY(mp_job_open_output(&job));
    job.format->annotation(job.out, &annotation);
    return mp_job_finish(&job, &annotation.summary);
}

const struct mp_command mp_command_annotate = {
    .name = "annotate",
    .usage = "[OPTIONS] [FUNCTION]",
    .summary = "show a function's source and instructions with their memory cost",
    .examples = "  memprof annotate count_rx\n"
                "  memprof annotate            # the costliest function\n",
    .options = {mp_input_options, mp_trace_options, mp_filter_options},
    .formats = "text or json",
    .run = run,
};

/* memprof numa: local and remote accesses, by node and by object. */
#include "cli/commands/table.h"
#include "cli/job.h"

static struct mp_error *run(struct mp_arguments *arguments, char **words)
{
    MP_AUTO(mp_job_deinit) struct mp_job job = {0};
    MP_AUTO(mp_numa_deinit) struct mp_numa numa = {0};
    MP_TRY(mp_job_init(&job, arguments));
    arguments->record.first_touch = true;
    MP_TRY(mp_job_load(&job, arguments, words));
    if (job.format->html)
        return mp_job_write_html(&job, NULL, NULL);
    MP_TRY(mp_numa_build(&job.query, &numa));
    MP_TRY(mp_job_open_output(&job));
    job.format->numa(job.out, &numa);
    return mp_job_finish(&job, &numa.summary);
}

const struct mp_command mp_command_numa = {
    .name = "numa",
    .usage = "[OPTIONS] [-- COMMAND...]",
    .summary = "show who reaches whose memory, by node and by object",
    .examples = "  memprof numa -- ./solver\n"
                "  memprof record --first-touch -- ./solver && memprof numa\n",
    .options = {mp_input_options, mp_trace_options, mp_filter_options},
    .records = true,
    .formats = "text, json or html",
    .run = run,
};
